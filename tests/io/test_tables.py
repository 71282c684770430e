"""However a table is saved or typed, it reads the same, or the cause is named."""

import contextlib
import csv
import io
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import mvpa
from mvpa.io import bulk, tables

seeded = settings(
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
hundredths = st.integers(0, 200_000).map(lambda n: n / 100)
names = st.sampled_from(["face", "big house", "café", "None", "NA", "a,b", "x;y", '5" disk', "CS+"])
styles = st.fixed_dictionaries(
    {
        "separator": st.sampled_from(["\t", ",", ";", "|", " "]),
        "decimal": st.sampled_from(".,"),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "newline": st.sampled_from(["\n", "\r\n", "\r"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "title": st.sampled_from(
            ["", "Study of faces\n", "Pilot study, second day\n\n", "# note\n"]
        ),
        "blanks": st.booleans(),
    }
)


def saved(folder, rows, style):
    text = io.StringIO()
    writer = csv.writer(
        text, delimiter=style["separator"], quoting=style["quoting"], lineterminator="\n"
    )
    for row in rows:
        writer.writerow(
            str(c).replace(".", style["decimal"]) if isinstance(c, float) else c for c in row
        )
        text.write("\n" * style["blanks"])
    whole = (style["title"] + text.getvalue()).replace("\n", style["newline"])
    return folder.text("table.csv", whole, style["encoding"])


@seeded
@given(
    st.lists(
        st.tuples(hundredths, hundredths, names), min_size=1, max_size=6, unique_by=lambda r: r[0]
    ),
    styles,
    st.permutations(range(3)),
    st.sampled_from([str.lower, str.upper, str.title]),
)
def test_bom_utf16_line_ends_separators_decimal_commas_blank_rows_titles_and_headers(
    folder, rows, style, order, case
):
    header = [case(name) for name in ("onset", "duration", "trial_type")]
    events = mvpa.load_events(
        saved(folder, [[r[i] for i in order] for r in (header, *rows)], style)
    )
    assert list(zip(events.onsets, events.durations, events.conditions, strict=True)) == sorted(
        rows
    )


@seeded
@given(st.integers(0, 999), st.integers(3, 7), st.integers(2, 9), st.booleans(), styles)
def test_numbers_with_or_without_a_header(folder, seed, width, length, headed, style):
    values = np.random.default_rng(seed).normal(0, 50, (length, width)).round(5)
    header = [[f"col_{letter}" for letter in "abcdefg"[:width]]] * headed
    path = saved(folder, header + values.tolist(), style)
    np.testing.assert_array_equal(mvpa.load_confounds(path).data, values)


@seeded
@given(
    st.lists(
        st.sampled_from(
            [
                *'\n\n\n\t,; "*:#-.01',
                "onset",
                "duration",
                "trial_type",
                "label",
                "run",
                "a",
                "n/a",
                "2,5",
            ]
        ),
        max_size=25,
    ).map("".join),
    st.sampled_from(["", "onset,duration,trial_type\n", "label run\n"]),
)
def test_any_text_is_read_or_refused_clearly(folder, text, start):
    path, image = folder.text("any.txt", start + text), folder.image("a.nii", folder.voxels(2))
    calls = [lambda read=read: read(path) for read in (mvpa.load_events, mvpa.load_regressors)]
    for options in [
        *({key: path} for key in ("labels", "runs", "censor", "confounds")),
        {"events": path, "shift": 0},
    ]:
        calls.append(lambda options=options: mvpa.load_subject(image, **options))
    for call in calls:
        with (
            warnings.catch_warnings(action="ignore", category=mvpa.AnalysisWarning),
            contextlib.suppress(mvpa.InputError),
        ):
            assert call() is not None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("onset\tduration\ttrial_type\n950\t2\ta\n1,200\t2\tb\n", "row 3.*comma or a thousands"),
        ("onset,duration,trial_type\n1,5,2,a\n", "row 2 has 4 fields.*decimal comma"),
        ('onset,duration,trial_type\n1,2,"a\n4,2,b\n', "row 2: a quotation mark"),
        ("onset,Onset,duration,trial_type\n1,2,3,a\n", "2 columns named 'onset'"),
        ("onset,duration,trial_type\n#DIV/0!,2,a\n", "row 2, column onset"),
        ("", "is empty"),
    ],
)
def test_a_truly_ambiguous_or_broken_table_names_its_cause(folder, text, cause):
    with pytest.raises(mvpa.InputError, match=cause):
        mvpa.load_events(folder.text("events.csv", text))


def test_a_slip_in_the_first_row_does_not_make_a_header_of_it(folder):
    for slip in ("inf", "", "about 1"):
        with pytest.raises(mvpa.InputError, match="row 2, column size"):
            mvpa.load_regressors(folder.text("r.csv", f"size,rating\n{slip},2.5\n1.5,3\n2,4\n"))
    with pytest.raises(mvpa.InputError, match="decimal commas"):
        mvpa.load_regressors(folder.text("r.csv", "0,25\n1,5\n"))
    assert mvpa.load_regressors(folder.text("r.csv", "a,b\n1.5,−3\n")).data.tolist() == [[1.5, -3]]


def outcome(path):
    try:
        table = tables.read_table(path, ["label"])
        said = [dict(table.columns), table.lines, table.has_header]
        return [*said, table.matrix(list(table.columns)).tolist()]
    except mvpa.InputError as error:
        return str(error)


SLIPS = ["", "n/a", "inf", "True", "1,5", "1.5.2", "1 2", " 7 ", "é", '"3"', "1e999", "1_0", "\t"]


@settings(seeded, max_examples=150)
@given(
    st.integers(1, 4),
    st.sampled_from(["\t", ",", ";", " ", "   "]),
    st.sampled_from(["", "header", "title", "numbered"]),
    st.none() | st.sampled_from(SLIPS),
    st.none() | st.sampled_from(["", "# note", "header", "1", "separators"]),
    st.sampled_from(["", "\n", "\n\n"]),
)
def test_a_long_table_reads_in_bulk_as_it_does_row_by_row(
    folder, monkeypatch, width, separator, top, slip, line, end
):
    rows = np.random.default_rng(width).normal(0, 50, (150, width)).astype(str).tolist()
    header = ["label", "b", "c", "d"][:width]
    if slip is not None:
        rows[100][-1] = slip
    if top == "numbered":
        header, rows = ["", *header], [[str(i), *row] for i, row in enumerate(rows)]
    if line is not None:
        rows.insert(120, {"header": header, "separators": [""] * len(header)}.get(line, [line]))
    rows = [["Étude"]] * (top == "title") + [header] * bool(top) + rows
    path = folder.text("long.txt", "\n".join(map(separator.join, rows)) + end)
    with monkeypatch.context() as patch:
        patch.setattr(bulk, "_MANY", 0)
        quick = outcome(path)
        patch.setattr(tables, "_in_bulk", lambda *_: None)
        assert quick == outcome(path)


def test_many_numbers_are_read_exactly_without_becoming_text(folder, monkeypatch):
    frame = pd.DataFrame(np.random.default_rng(0).standard_normal((700, 200))).add_prefix("f")
    frame.to_csv(folder.path("many.csv"), index=False)
    monkeypatch.delattr(tables.Table, "numbers")
    for source in (folder.path("many.csv"), frame):
        np.testing.assert_array_equal(mvpa.load_regressors(source).data, frame)
