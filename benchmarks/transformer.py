"""What the trace of a pretrained MiniLM is forecast to cost, and costs: `python -m benchmarks.transformer`."""

import argparse
import time
import warnings

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from flatlib import hessian_trace

from .resnet import peak_megabytes

NAME = "sentence-transformers/all-MiniLM-L6-v2"
LAST = ["bert.encoder.layer.5", "bert.pooler", "classifier"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=int, default=250)
    texts = [" ".join(["the cat sat on a mat"] * (1 + k % 4)) + f" {k}" for k in range(parser.parse_args().texts)]
    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_pretrained(NAME, num_labels=4)
    problem = model, AutoTokenizer.from_pretrained(NAME)(texts, padding=True, return_tensors="pt")
    jobs: dict[str, dict] = {
        "the last block, in float32, 20 products": {"parameters": LAST, "dtype": torch.float32, "products": 20},
        "4 products": {"products": 4},
        "the defaults, stopped at their forecast": {},
    }
    for name, options in jobs.items():
        start = time.perf_counter()
        with warnings.catch_warnings(record=True, action="always" if options else "error") as said:
            try:
                hessian_trace(*problem, torch.arange(len(texts)) % 4, **options)
            except UserWarning as forecast:
                print(forecast)
        print(*(each.message for each in said))
        print(f"{name}: {time.perf_counter() - start:.1f} s, peak {peak_megabytes():.0f} MB", flush=True)


if __name__ == "__main__":
    main()
