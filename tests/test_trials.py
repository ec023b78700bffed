import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from flatlib import data, plots, records, sweeps, trials
from flatlib.catalogue import JUDGED

SHARPNESSES = ["top_eigenvalue", "sam_sharpness", "pac_bayes_sharpness", "adaptive_sharpness"]
PLAIN = "weight_decay == 0 and label_noise == 0 and architecture == 'mlp'"
CONVERGED = "fitted and share_fitted >= 0.5"
MAIN = {
    "Setting": ("settings", CONVERGED),
    "Width": ("elsewhere", f"{PLAIN} and child_size == 250"),
    "Data": ("elsewhere", f"{PLAIN} and widths == '64 8'"),
    "Poison": ("counterexamples", "fitted and kind in ['ordinary', 'flat_bad']"),
    "Capped": ("counterexamples", "fitted and kind in ['ordinary', 'capped']"),
    "Schooled": ("counterexamples", "fitted and kind in ['ordinary', 'schooled']"),
    "Seed, wide": ("elsewhere", "widths == '64 128'"),
}
EVERY = [trial for card in trials.CARDS.values() for trial in card]
each_dataset = pytest.mark.parametrize("dataset", plots.DATASETS)


def stored(name, rule):
    table = data.results(name)
    if "cell" in table:
        table["share_fitted"] = table.cell.map(table.groupby("cell").fitted.mean())
    return table.query(rule)


def by_scipy(rows, dataset):
    rows = sweeps.oriented(rows[rows.dataset == dataset], JUDGED)
    measures = [measure for measure in JUDGED if measure in rows]
    parts = [part for _, part in rows.groupby("resample")]
    return {m: np.mean([spearmanr(part[m], part.test_accuracy).statistic for part in parts]) for m in measures}


@each_dataset
@pytest.mark.parametrize("name", MAIN)
def test_a_main_column_is_scipys_correlation_on_the_stored_rows(name, dataset):
    rows = stored(*MAIN[name])
    if name in ("Width", "Seed, wide"):
        rows = rows.assign(joint_bank=rows.joint_bank_at_logits)
    assert trials.scorecard(dataset)[name].to_dict() == pytest.approx(by_scipy(rows, dataset))


@each_dataset
def test_a_change_is_judged_on_the_resamples_that_have_both_sides(dataset):
    rows = pd.concat([stored("resamples", "resample < 2"), stored("sensitivity", "stop == '0.01'")])
    assert trials.scorecard(dataset, "Changes").Stopping.dropna().to_dict() == pytest.approx(by_scipy(rows, dataset))


@each_dataset
def test_seeds_give_the_numbers_of_the_chapters(dataset):
    book = records.read()
    paper = book["holds_up"]["pooled"][dataset] | {"agreement": book["holds_up"]["rivals"][dataset]["agreement"]}
    away = book["elsewhere"]["seeds"]
    expected = {m: away[dataset]["Unchanged"][m] if m in SHARPNESSES else paper[m]["mean"] for m in JUDGED}
    main = trials.scorecard(dataset)
    assert main.Seed.to_dict() == pytest.approx(expected, abs=1e-5)

    seeds = trials.scorecard(dataset, "Seeds").rename(columns={"CNN": "CNN with Adam"})
    seeds["128 features"] = main["Seed, wide"]
    columns = [(away[dataset][change], column) for change, column in seeds.items()]
    other = trials.scorecard(dataset, "Other data")
    columns += [(away[name]["Unchanged"], other[plots.label(name)]) for name in away if name not in plots.DATASETS]
    assert len(columns) == 12
    for recorded, column in columns:
        expected = {"joint_bank": recorded["joint_bank_at_logits"]} | recorded
        assert column.to_dict() == pytest.approx({m: expected[m] for m in JUDGED}, abs=1e-5)


@each_dataset
def test_a_measure_that_a_recipe_fools_in_its_chapter_is_wrong_here(dataset):
    shares = pd.DataFrame(records.read()["counterexamples"]["shares"][dataset])
    card = trials.scorecard(dataset).join(trials.scorecard(dataset, "Recipes"))
    names = {"flat_bad": "Poison", "capped": "Capped", "schooled": "Schooled", "duel": "The duel"}
    names |= {"flat_good": "Flat, good", "sharp_good": "Sharp, good", "sharp_bad": "Sharp, bad"}
    lead = shares[list(names)].rename(columns=names).stack() - 0.5
    clear = lead[lead.abs() > 0.25]
    assert len(clear) > 30
    assert (card.stack()[clear.index] * clear > 0).all()


@each_dataset
def test_the_only_holes_are_sharpnesses_that_two_sweeps_never_took(dataset):
    cards = [trials.scorecard(dataset, card) for card in trials.CARDS]
    holes = {(m, name) for card in cards for name in card for m in card.index[card[name].isna()]}
    assert holes == {(m, name) for m in SHARPNESSES for name in ("Stopping", "Small widths", "First sweep")}


def test_every_network_that_a_chapter_keeps_is_in_some_trial_and_none_that_was_only_rescored():
    book = records.read()
    kept = book["sam"]["networks"]["kept"] + book["counterexamples"]["networks"]["kept"] + book["elsewhere"]["networks"]
    kept += len(data.results("resamples")) + len(stored("settings", CONVERGED))
    kept += len(stored("sensitivity", "widths != '64 8' or stop == '0.01'"))
    results = [trials.judge(trial, dataset, "agreement") for trial in EVERY for dataset in plots.DATASETS]
    assert all(result.networks.index.is_unique for result in results)
    assert len(trials.networks()) == len({row for result in results for row in result.networks.index}) == kept


def test_changing_a_table_that_was_handed_out_changes_no_later_result():
    before = trials.scorecard("mnist")
    for table in (trials.networks(), trials.judge(EVERY[0], "mnist", "agreement").networks):
        table["agreement"] = 0.0
    assert trials.networks().agreement.max() > 0
    assert trials.scorecard("mnist").equals(before)


@pytest.mark.parametrize(
    ("call", "argument"),
    [
        (lambda: trials.scorecard("dna"), "dataset"),
        (lambda: trials.scorecard("mnist", "main"), "card"),
        (lambda: trials.judge(EVERY[0], "mnist", "train_loss"), "measures"),
    ],
)
def test_an_unknown_name_is_refused(call, argument):
    with pytest.raises(ValueError, match=f"^{argument} must be one"):
        call()


@pytest.mark.slow
def test_a_scorecard_loads_no_torch():
    code = "import sys, flatlib.trials as t; t.scorecard('mnist'); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
