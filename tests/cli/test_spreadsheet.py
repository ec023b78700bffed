import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flatlib.cli.spreadsheet import read_table

CLEAN = "run,Größe,acc\nréseau,1234.5,0.57\nb,-2.25,0.8\nc,30,0.625\n"
VALUES = {"run": ["réseau", "b", "c"], "Größe": [1234.5, -2.25, 30], "acc": [0.57, 0.8, 0.625]}
CONTINENTAL = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "runs.csv"

    def read(content, outcome="acc", **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, outcome, **options)

    return read


FORMS = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "NumPy's header": "# " + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "decimal commas": CONTINENTAL,
    "thousands points": CONTINENTAL.replace("1234", "1.234"),
    "thousands spaces": CONTINENTAL.replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "quoted decimal commas": '"' + CONTINENTAL.strip().replace(";", '","').replace("\n", '"\n"') + '"',
    "empty rows and columns": CLEAN.replace("\n", ",,\n\n,,,,\n"),
    "minus sign": CLEAN.replace("-", "−"),
    "negatives in brackets": CLEAN.replace("-2.25", "(2.25)"),
    "trailing minus": CLEAN.replace("-2.25", "2.25-"),
    "full-width digits": CLEAN.replace("-2.25", "－２．２５"),
    "percent": CLEAN.replace("0.57", "57%").replace("0.8", "80 %").replace("0.625", "62.5%"),
    "some percent": CLEAN.replace("0.57", "57%"),
    "spreadsheet": CONTINENTAL.replace(";", "\t").replace("\n", "\r\n"),
}
SKIPPED = {
    "My runs": "My runs, March\n\n" + CLEAN,
    "sep=": "sep=;\n" + CONTINENTAL,
    "Outcome,acc": "Outcome,acc\n" + CLEAN,
    "kB": CLEAN.replace("acc\n", "acc\nname,kB,share\n"),
    "0.67 ±": CLEAN + "Mean,421 ± 705,0.67 ± 0.12\n",
    "Exported": CLEAN + "Exported by a script\n",
    "run,Größe": CLEAN.replace("b,", "run,Größe,acc\nb,"),
    "# rerun": CLEAN + "# rerun b, then c\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_saved_forms_give_the_clean_values(read, form):
    frame, notes = read(FORMS[form], "ACC")
    assert (frame.to_dict("list"), notes) == (VALUES, [])


@pytest.mark.parametrize("words", SKIPPED)
def test_lines_that_are_not_runs_are_skipped_and_named(read, words):
    frame, (note,) = read(SKIPPED[words])
    assert frame.to_dict("list") == VALUES and words in note


@pytest.mark.parametrize(
    ("mark", "encoding", "named"),
    [("", "cp1252", "cp1252"), ("\ufeff", "utf-16-le", "utf-16le"), ("\ufeff", "utf-16-be", "utf-16be")],
)
def test_an_encoding_other_than_utf_8_is_named(read, mark, encoding, named):
    frame, (note,) = read((mark + CLEAN).encode(encoding))
    assert frame.to_dict("list") == VALUES and f"read as {named}." in note


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("header", ["run,Größe,acc\n", '"run","Größe","acc"\r\n', "# run,Größe,acc\n"])
def test_joined_files_that_each_have_a_byte_order_mark(read, encoding, header):
    frame, notes = read(b"".join((header + row).encode(encoding) for row in CLEAN.splitlines(keepends=True)[1:]))
    assert frame.to_dict("list") == VALUES and "line 3" in notes[0] and "line 5" in notes[0]


@pytest.mark.parametrize("delimiter", [",", ", ", " ", "\t", ";"])
def test_what_numpy_writes_comes_back_exactly(read, delimiter):
    values, file = np.random.default_rng(0).normal(size=(5, 3)), io.BytesIO()
    header = "Runs of March\n" + delimiter.join(["acc", "margin", "norm"])
    np.savetxt(file, values, delimiter=delimiter, header=header, footer="5 runs")
    assert read(file.getvalue())[0].to_dict("list") == dict(
        zip(["acc", "margin", "norm"], values.T.tolist(), strict=True)
    )


@pytest.mark.parametrize(
    ("header", "outcome", "names"),
    [
        (",train,,test\nrun,loss,acc,acc", "test_acc", ["run", "train loss", "train acc", "test acc"]),
        ("Title,,,\n,train,train,test\nrun,loss,acc,acc", "test acc", ["run", "train loss", "train acc", "test acc"]),
        (",loss,loss,acc\n,mean,std,mean\nrun,,,", "acc mean", ["run", "loss mean", "loss std", "acc mean"]),
        ("run,loss,,acc\n,mean,std,mean", "acc_mean", ["run", "loss mean", "loss std", "acc mean"]),
        (",measures,,result\nrun,loss,norm,acc", "acc", ["run", "loss", "norm", "acc"]),
    ],
)
def test_a_header_of_two_rows_names_every_column(read, header, outcome, names):
    frame, _ = read(header + "\na,1,2,3\n", outcome)
    assert frame.to_dict("records") == [dict(zip(names, ["a", 1, 2, 3], strict=True))]


def test_a_later_column_keeps_its_number_sign(read):
    assert list(read("acc,# layers,layers\n1,2,3\n")[0]) == ["acc", "# layers", "layers"]


@pytest.mark.parametrize("widths", [["64 128", "32 512"], ["256 128 128", "64 256"], ["64 128", "64 64"]])
@pytest.mark.parametrize("delimiter", ",;")
def test_widths_are_text(read, widths, delimiter):
    frame, _ = read(pd.DataFrame({"widths": widths, "acc": [1, 2]}).to_csv(index=False, sep=delimiter))
    assert frame.widths.tolist() == widths


def test_a_column_in_brackets_is_text_and_a_spreadsheets_error_is_a_gap(read):
    frame, _ = read("sd,x,acc\n(0.1),#DIV/0!,1\n(0.2),3,2\n")
    assert frame.fillna("gap").to_dict("list") == {"sd": ["(0.1)", "(0.2)"], "x": ["gap", 3], "acc": [1, 2]}


@pytest.mark.parametrize(
    "content",
    ["set,acc\na,1\n,2\n,3\nb,4\n,5\n", ",acc\na,1\na,2\na,3\nb,4\nb,5\n", "x,acc\na,\n0,1\n0,2\n0,3\nb,\n0,4\n0,5\n"],
    ids=["merged cells", "an index", "headings"],
)
def test_settings_that_have_no_column_of_their_own_get_one(read, content):
    assert list("aaabb") in read(content)[0].to_dict("list").values()


def test_a_line_without_numbers_can_be_kept(read):
    frame, notes = read(CLEAN + "d,NA,NA\n", keep=[5])
    assert (frame.run.tolist(), notes) == ([*VALUES["run"], "d"], [])


def test_missing_cells_stray_text_and_line_numbers(read):
    frame, notes = read(',x,acc\n0,"two\nlines",n/a\n\n1,,crashed\n2,3,?\n', missing=["Crashed"])
    assert frame.index.tolist() == [2, 5, 6] and notes == ["Skipped column 1 (no name)."]
    assert frame.fillna("gap").to_dict("list") == {"x": ["two\nlines", "gap", 3], "acc": ["gap", "gap", "?"]}


def test_an_open_decimal_mark_is_asked_for_unless_the_file_settles_it(read):
    table = "steps;acc\n1.234;1\n999;2\n"
    with pytest.raises(ValueError, match=r"line 2: '1.234' in column 'steps'.*--decimal"):
        read(table)
    assert read(table, decimal=",")[0].steps.tolist() == [1234, 999]
    assert read(table, decimal=".")[0].steps.tolist() == [1.234, 999]
    assert read(table + "5;0,5\n")[0].steps.tolist() == [1234, 999, 5]
    assert read(table.replace(";", ","))[0].steps.tolist() == [1.234, 999]


@pytest.mark.parametrize(("name", "encoding"), [("Δloss", "utf-8"), ("€", "cp1252"), ("精度", "utf-16")])
def test_short_files_keep_their_names(read, name, encoding):
    assert list(read(f"{name};acc\n1;2\n".encode(encoding))[0]) == [name, "acc"]


def test_another_encoding_can_be_named(read):
    assert list(read("потери,acc\n1,2\n".encode("cp1251"), encoding="cp1251")[0]) == ["потери", "acc"]
    for encoding in ("ascii", "no-such"):
        with pytest.raises(ValueError, match=f"--encoding {encoding}"):
            read(CLEAN, encoding=encoding)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        ("x,acc\n", "no rows"),
        (b"PK\x03\x04\x14\x00\x00\x00", "not plain text"),
        ("Title\nx;accuracy\n1,5;2,5\n", "'acc'; the choices are 'x', 'accuracy'"),
        ("x,acc\n1,2\n3\x00,4\n", r"line 3 holds a NUL character, U.0000.*'3.x00,4'"),
        ("x,acc\n1,2\n1,5,2,5\n", "line 3 has 4 cells"),
        ("x,acc\n1,2\nacc,x\n3,4\n", "line 3 has the names of the header on line 1 in another order"),
        ("x,y,acc\n1,2,3\n1,2", "line 3 has 2 cells"),
        ('x,acc,note\n1,2,"open\n3,4,b\n', "line 2 .*quotation"),
        ("x,acc\n1,57%\n2,60\n", "line 3: '60' in column 'acc' lacks the %"),
    ],
)
def test_faults_name_their_cause(read, content, words):
    with pytest.raises(ValueError, match=words):
        read(content)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.floats(allow_nan=False), min_size=1, max_size=6),
    st.sampled_from([",.", ";,", ";.", "\t,", "|."]),
    st.sampled_from(["utf-8", "utf-16", "cp1252"]),
)
def test_what_pandas_writes_comes_back_exactly(read, values, marks, encoding):
    frame = pd.DataFrame({"é; a, b": values, "acc": np.arange(len(values)) + 0.5})
    written = frame.to_csv(index=False, sep=marks[0], decimal=marks[1]).encode(encoding)
    assert read(written)[0].to_dict("list") == frame.to_dict("list")
