"""``flatlib score``: the joint bank score of features saved from any framework."""

import argparse
import json
import sys
import warnings
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

    from ..bank import Bank

FEATURES = ("base_features", "base_labels", "probe_features")
BANK = ("bank_probes", "bank_labels", "orders")


def register(commands: argparse._SubParsersAction) -> None:
    about = "give the joint bank score of features saved in an .npz file"
    parser = commands.add_parser("score", help=about, description=about)
    add = parser.add_argument
    add("features", type=Path, metavar="FEATURES.npz", help=f"holds {', '.join(FEATURES)}; may hold {', '.join(BANK)}")
    add("--json", action="store_true", help="print JSON")
    add("--classes", type=int, metavar="N", help="default: the file's n_classes, or else those in base_labels")
    add("--solver", choices=["auto", "highs", "pulp"], default="auto")
    add = parser.add_argument_group("when the file holds no bank").add_argument
    add("--paths", type=int, dest="n_paths", metavar="N", help="how many paths to sample (default: 128)")
    add("--orders", type=int, nargs="+", metavar="N", help="the prefix lengths (default: 2 4 8 16)")
    add("--seed", type=int, help="the bank's seed (default: 0)")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from .._support.progress import bar, stage
    from ..bank import Verdict, score_bank

    try:
        arrays = _read_arrays(args.features)
        bank = _bank(arrays, args)
        base, labels, probes = (arrays[name] for name in FEATURES)
        with bar(shown=sys.stderr.isatty(), patient=True) as show:
            result = score_bank(base, labels, probes, bank, solver=args.solver, progress=stage(show, "paths", 0, 1))
    except ValueError as error:
        raise ValueError(f"{args.features}: {error}") from None
    survival = dict(
        zip(map(int, bank.orders), (result.verdicts == Verdict.FEASIBLE).mean(axis=0).tolist(), strict=True)
    )
    source = "read from the file" if BANK[0] in arrays else f"sampled with seed {args.seed or 0}"
    unresolved = int((result.verdicts == Verdict.UNRESOLVED).sum())
    if args.json:
        found = {name: getattr(result, name) for name in ("score", "lower", "upper", "feature_rank", "reason")}
        found |= {"unresolved": unresolved, "survival": survival, "bank": source, "n_classes": bank.n_classes}
        print(json.dumps({**found, "verdicts": result.verdicts.tolist()}, allow_nan=False))
        return
    print(f"Joint bank score  {result.score:.4f}")
    print(f"Unresolved        {unresolved} of {result.verdicts.size} statements (upper score {result.upper:.4f})")
    print("Survival          " + ", ".join(f"{share:.3f} at order {order}" for order, share in survival.items()))
    print(f"Feature rank      {result.feature_rank} of {probes.shape[1]}")
    print(f"Bank              {len(bank.probes)} paths over {bank.n_classes} classes, {source}")
    if result.reason:
        print(f"Note              {result.reason}")


def _read_arrays(path: Path) -> dict[str, "np.ndarray"]:
    from ..data.archives import read_arrays, read_headers

    names = read_headers(path, FEATURES)
    if unused := [name for name in names if name not in (*FEATURES, *BANK, "n_classes")]:
        absent = [name for name in (*BANK, "n_classes") if name not in names]
        for name in unused:
            if name.startswith("anchor"):
                raise ValueError(f"{name} would not be read: put the anchors in base_features and base_labels")
            if close := get_close_matches(name.lower(), absent, 1, 0.8):
                raise ValueError(f"{name} would not be read: rename it {close[0]}, or leave it out")
        warnings.warn(f"ignored {', '.join(unused)}", stacklevel=1)
    return read_arrays(path, [name for name in names if name not in unused])


def _bank(arrays: dict[str, "np.ndarray"], args: argparse.Namespace) -> "Bank":
    import numpy as np

    from .._support.checks import as_count, as_floats, as_indices
    from ..bank import Bank, sample_bank

    n_probes = len(as_floats(arrays["probe_features"], "probe_features", 2))
    labels = as_indices(arrays["base_labels"], "base_labels")
    stored = {name: as_indices(arrays[name], name, 2) for name in BANK[:2] if name in arrays}
    if "n_classes" in arrays and np.size(arrays["n_classes"]) != 1:
        raise ValueError("n_classes must be one number")
    if args.classes is not None:
        n_classes = as_count(args.classes, "--classes", least=2)
    elif "n_classes" in arrays:
        n_classes = int(as_indices(np.ravel(arrays["n_classes"]), "n_classes")[0])
    else:
        n_classes = int(max(labels.max(initial=0), np.max(stored.get("bank_labels", 0), initial=0))) + 1
        if n_classes < 2:
            raise ValueError("base_labels does not show how many classes there are; give --classes")
        present = np.union1d(labels, stored.get("bank_labels", labels))
        if absent := n_classes - len(present):
            raise ValueError(
                f"base_labels runs from {present[0]} to {n_classes - 1}, and lacks {absent} of "
                "the classes counted from 0. Number them 0, 1, 2, ... or, if the model has those too, give --classes"
            )
    asked = {name: getattr(args, name) for name in ("n_paths", "orders", "seed") if getattr(args, name) is not None}
    orders = {"orders": as_indices(np.ravel(arrays["orders"]), "orders").tolist()} if "orders" in arrays else {}
    if not stored:
        return sample_bank(n_probes, n_classes, **{**orders, **asked})
    if lacking := [name for name in BANK if name not in arrays]:
        raise ValueError(f"its bank lacks {' and '.join(lacking)}")
    if asked:
        raise ValueError("it holds a bank, so --paths, --orders and --seed do not apply")
    return Bank(stored["bank_probes"], stored["bank_labels"], tuple(orders["orders"]), n_classes)
