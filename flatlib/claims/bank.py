"""The paper's claims about feasibility and the joint bank."""

from ..plots import DATASETS
from .grading import Claim, pair

CLAIMS = [
    Claim(
        "linear-program",
        "paper",
        "A linear program decides whether one head meets a list of labels, as in the example with one feature.",
        lambda book, _: [
            book["feasibility"]["example_feasible"],
            not book["feasibility"]["contradiction_feasible"],
            book["feasibility"]["labellings_with_one_certificate"] == book["feasibility"]["labellings"],
        ],
        {
            "feasibility-certificate": "Of {feasibility[labellings]} labellings of points on a line, "
            "{feasibility[labellings_with_head]} have a head and {feasibility[labellings_with_conflict]} have a proof "
            "that there is none."
        },
        argued=True,
    ),
    Claim(
        "any-margin",
        "paper",
        "Any positive margin gives the same verdicts.",
        lambda book, _: [book["feasibility"]["margin_changed_verdicts"] == 0],
        {"feasibility-margin": "Other positive margins change {feasibility[margin_changed_verdicts]} verdicts."},
        argued=True,
    ),
    Claim(
        "early-termination",
        "paper",
        "A path can stop at its first infeasible prefix.",
        lambda book, _: [book["bank"]["early_termination_changed_verdicts"] == 0],
        {"bank-score": "Stopping early changes {bank[early_termination_changed_verdicts]} of one network's verdicts."},
        argued=True,
    ),
    Claim(
        "affine-invariance",
        "paper",
        "The joint bank score is unchanged by invertible affine maps of the features.",
        lambda book, _: [book["bank"]["affine_changed_verdicts"] == 0],
        {
            "bank-invariance": "Our maps flip {bank[affine_changed_verdicts]} of one network's "
            "{bank[statements_per_network]} verdicts."
        },
        argued=True,
    ),
    Claim(
        "all-resolved",
        "paper",
        "Every solver outcome is resolved, so the joint bank score is exact for its bank.",
        lambda book, _: [book["bank"]["unresolved_by_cohort"][dataset] == 0 for dataset in DATASETS],
        {
            "bank-score": "Of {bank[statements_per_cohort]:,} statements in each cohort, "
            f"{pair('bank[unresolved_by_cohort][@]')} are unresolved. Each other "
            "verdict follows from a certificate checked at run time, to one part in 10 million."
        },
    ),
    Claim(
        "anchors-must-agree",
        "paper",
        "Networks that disagree on an anchor share no task, and their joint bank scores are then not formal weakness.",
        lambda book, _: [book["bank"]["disagreeing_bases_clash"]],
        {
            "bank-anchors": "Of {bank[network_pairs]:,} pairs of networks, "
            f"{pair('bank[pairs_agreeing_on_all_anchors][@]')} agree on "
            "every anchor. Giving {bank[networks_repaired]} networks common anchor labels lowers the score by a median "
            f"of {pair('bank[repair_drop_@]:.3f')}, and {pair('bank[repair_swapped_@]:.0%')} of their pairs swap "
            "places."
        },
        argued=True,
    ),
]
