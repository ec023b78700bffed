"""ResNet-18's trace and top eigenvalue beside as many plain autograd products: `python -m benchmarks.resnet`."""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn
from torchvision.models import resnet18

from flatlib import hessian_trace, top_eigenvalue

MEASURES: dict[str, Any] = {"trace": hessian_trace, "top eigenvalue": top_eigenvalue}


def plain_products(model: nn.Module, inputs: Tensor, labels: Tensor, number: int) -> None:
    """The least that any method must do: one gradient, and a product of it with each of several vectors."""
    weights = list(model.parameters())
    slope = torch.autograd.grad(nn.functional.cross_entropy(model(inputs), labels), weights, create_graph=True)
    vector = [torch.randn_like(weight) for weight in weights]
    for _ in range(number):
        torch.autograd.grad(slope, weights, vector, retain_graph=True)


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def run(job: str | int, dtype: torch.dtype | None, rows: int, side: int, products: int) -> dict[str, float]:
    """One measure, or this many plain products. Memory is the peak above what the imports take."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    floor, model = peak_megabytes(), resnet18()
    inputs, labels = torch.randn(rows, 3, side, side), torch.randint(1000, (rows,))
    made: list[int] = []
    start = time.process_time()
    if isinstance(job, int):
        plain_products(model.eval(), inputs, labels, job)
    else:
        budget = {"products": products} if job == "trace" else {}
        MEASURES[job](model, inputs, labels, dtype=dtype, batch_size=rows, progress=lambda *_: made.append(1), **budget)
    return {"products": len(made), "seconds": time.process_time() - start, "megabytes": peak_megabytes() - floor}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=32)
    parser.add_argument("--side", type=int, default=64, help="of each image, in pixels")
    parser.add_argument("--products", type=int, default=30, help="the trace's budget")
    parser.add_argument("--repeats", type=int, default=3, help="turns of ours and plain, of which the quickest count")
    parser.add_argument("--float64", action="store_true", help="time the default precision too")
    given, table = parser.parse_args(), {}
    size = given.rows, given.side, given.products
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh:
        for name in MEASURES:
            for dtype in [torch.float32, torch.float64][: 1 + given.float64]:
                turns = []
                for _ in range(given.repeats):
                    ours = fresh.submit(run, name, dtype, *size).result()
                    turns.append((ours, fresh.submit(run, int(ours["products"]), None, *size).result()))
                ours, plain = (min(side, key=lambda found: found["seconds"]) for side in zip(*turns, strict=True))
                table[name, str(dtype)] = ours | {f"{key} ratio": ours[key] / plain[key] for key in list(ours)[1:]}
    print(pd.DataFrame(table).T.to_string(float_format="{:.2f}".format))


if __name__ == "__main__":
    main()
