"""Other ways to judge a bank. Each takes prefixes shortest first, ends a path at an infeasible one and checks nothing.

A peer is built from the base, and is then called with a statement's probe rows and labels.
"""

from collections.abc import Callable

import highspy
import numpy as np
import pulp
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linprog

from flatlib import Bank, Verdict
from flatlib._support.checks import Floats, Ints
from flatlib.bank.certificates import RESOLUTION
from flatlib.bank.linear_programs import constraint_matrix
from flatlib.bank.whitening import whiten

Decide = Callable[[Ints, Ints], Verdict]
Peer = Callable[[Floats, Ints, Floats, int], Decide]


def linprog_verdicts(base_features: Floats, base_labels: Ints, probe_features: Floats, bank: Bank) -> NDArray[np.int8]:
    """The baseline: one sparse ``scipy.optimize.linprog`` call for each statement."""
    return judge(linprog_peer(base_features, base_labels, probe_features, bank.n_classes), bank)


def judge(decide: Decide, bank: Bank) -> NDArray[np.int8]:
    """A peer's verdicts, by path and order."""
    verdicts = np.full((len(bank.probes), len(bank.orders)), Verdict.INFEASIBLE, np.int8)
    for path, (rows, labels) in enumerate(zip(bank.probes, bank.labels, strict=True)):
        for k, order in enumerate(bank.orders):
            verdicts[path, k] = decide(rows[:order], labels[:order])
            if verdicts[path, k] == Verdict.INFEASIBLE:
                break
    return verdicts


def linprog_peer(base: Floats, base_labels: Ints, probes: Floats, n_classes: int) -> Decide:
    """Margins of at least 1 on the features as they are, with a zero objective."""
    fixed = _margins(base, base_labels, n_classes)

    def decide(rows: Ints, labels: Ints) -> Verdict:
        matrix = sparse.vstack([fixed, _margins(probes[rows], labels, n_classes)])
        result = linprog(np.zeros(matrix.shape[1]), -matrix, -np.ones(matrix.shape[0]), bounds=(None, None))
        return _verdict(result.status == 0, result.status == 2)

    return decide


def pulp_peer(base: Floats, base_labels: Ints, probes: Floats, n_classes: int) -> Decide:
    """The same program as a PuLP model, solved by HiGHS. The base's constraints are built once."""
    model = pulp.LpProblem("base")
    head = [model.add_variable(f"w{j}") for j in range(n_classes * (base.shape[1] + 1))]
    model += 0 * head[0]

    def constrain(problem: pulp.LpProblem, features: Floats, labels: Ints) -> pulp.LpProblem:
        matrix = _margins(features, labels, n_classes).tolil()
        for places, values in zip(matrix.rows, matrix.data, strict=True):
            problem += pulp.LpAffineExpression([(head[j], v) for j, v in zip(places, values, strict=True)]) >= 1
        return problem

    def decide(rows: Ints, labels: Ints) -> Verdict:
        problem = constrain(model.copy(), probes[rows], labels)
        problem.solve(pulp.HiGHS(msg=False))
        return _verdict(problem.sol_status == pulp.LpSolutionOptimal, problem.status == pulp.LpStatusInfeasible)

    constrain(model, base, base_labels)
    return decide


def highs_peer(base: Floats, base_labels: Ints, probes: Floats, n_classes: int) -> Decide:
    """One highspy model on whitened features. A path starts from the base's basis, and a prefix from the last one's."""
    points, highs = whiten(np.vstack([base, probes])).points, highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("presolve", "off")
    free = np.full(n_classes * points.shape[1], np.inf)
    highs.addVars(len(free), -free, free)

    def add_and_run(rows: Ints, labels: Ints) -> Verdict:
        new = constraint_matrix(points[rows], labels, n_classes)[0]
        n = new.shape[0]
        highs.addRows(n, np.ones(n), np.full(n, np.inf), new.nnz, new.indptr, new.indices, new.data)
        highs.run()
        status = highs.getModelStatus()
        return _verdict(status == highspy.HighsModelStatus.kOptimal, status == highspy.HighsModelStatus.kInfeasible)

    add_and_run(np.arange(len(base)), base_labels)
    basis, n_fixed, held = highs.getBasis(), highs.getNumRow(), []  # type: ignore[var-annotated]

    def decide(rows: Ints, labels: Ints) -> Verdict:
        statement = list(zip(rows, labels, strict=True))
        if len(held) >= len(statement) or statement[: len(held)] != held:
            highs.deleteRows(highs.getNumRow() - n_fixed, np.arange(n_fixed, highs.getNumRow()))
            highs.setBasis(basis)
            held.clear()
        known, held[:] = len(held), statement
        return add_and_run(len(base) + rows[known:], labels[known:])

    return decide


def daqp_peer(base: Floats, base_labels: Ints, probes: Floats, n_classes: int) -> Decide:
    """The shortest whitened head by DAQP, warm from the base, on a working set that gains the violated rows."""
    import daqp  # in the bench extra, which the baseline does not need

    points = whiten(np.vstack([base, probes])).points
    unknowns = n_classes * points.shape[1]
    identity, zero = np.eye(unknowns), np.zeros(unknowns)
    settings = {"fval_bound": RESOLUTION**-2, "iter_limit": 100 * unknowns}

    def solve(x: Floats, y: Ints, matrix: Floats, duals: Floats, head: Floats) -> tuple[int, Floats, Floats, Floats]:
        for _ in range(1000):
            scores = x @ head.reshape(n_classes, -1).T
            own = scores[np.arange(len(y)), y]
            scores[np.arange(len(y)), y] = -np.inf
            margins = own - scores.max(axis=1)
            if margins.min() > 0.01:
                return 1, matrix, duals, head
            (inputs,) = np.nonzero(margins < 0.9)
            new = np.zeros((len(inputs), n_classes, x.shape[1]))
            new[np.arange(len(inputs)), y[inputs]] = x[inputs]
            new[np.arange(len(inputs)), scores[inputs].argmax(axis=1)] = -x[inputs]
            matrix = np.vstack([matrix, -new.reshape(len(inputs), -1)])
            start = np.append(duals, np.zeros(len(inputs)))
            head, _, flag, info = daqp.solve(
                identity, zero, matrix, -np.ones(len(matrix)), dual_start=start, **settings
            )
            duals = info["lam"]
            if flag < 1:
                return flag, matrix, duals, head
        return 0, matrix, duals, head

    _, matrix, duals, head = solve(points[: len(base)], base_labels, np.empty((0, unknowns)), np.empty(0), zero)
    matrix, duals = matrix[duals > 0], duals[duals > 0]

    def decide(rows: Ints, labels: Ints) -> Verdict:
        x, y = np.vstack([points[: len(base)], points[len(base) + rows]]), np.append(base_labels, labels)
        flag = solve(x, y, matrix, duals, head)[0]
        return _verdict(flag == 1, flag == -1)

    return decide


PEERS: dict[str, Peer] = {"linprog": linprog_peer, "PuLP": pulp_peer, "HiGHS, warm": highs_peer, "DAQP": daqp_peer}


def _margins(features: Floats, labels: Ints, n_classes: int) -> sparse.csr_array:
    matrix = constraint_matrix(np.column_stack([features, np.ones(len(features))]), labels, n_classes)[0]
    matrix.eliminate_zeros()
    return matrix


def _verdict(feasible: bool, infeasible: bool) -> Verdict:
    return Verdict.FEASIBLE if feasible else Verdict.INFEASIBLE if infeasible else Verdict.UNRESOLVED
