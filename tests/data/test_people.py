"""One person's rows stay together, however their id is spelt."""

import pytest

from ecgflow.config.schema import Cohort
from ecgflow.data.cohort.rows import read_rows
from ecgflow.data.formats.sheet import person_key
from ecgflow.data.formats.wave_table import read_waves
from ecgflow.errors import EcgflowError

SAME = [
    ("Jos\u00e9", "Jose\u0301"),
    ("007", "7"),
    ("7", "7.0"),
    ("P-07", "p7"),
    ("\uff17", "7"),
    ("Ann\u00a0Lee", "ann lee\u200b"),
]


@pytest.mark.parametrize("ids", SAME)
def test_a_cohort_finds_one_person_on_both_sides(tmp_path, ids):
    rows = [f"{file},{one},{file}" for file, one in zip(("train", "test"), ids, strict=True)]
    (sheet := tmp_path / "sheet.csv").write_text("\n".join(["file,patient,set", *rows]), "utf-8")
    with pytest.raises(EcgflowError, match="row 2 puts this patient in another set"):
        read_rows("ward", Cohort(sheet=sheet))[1].report()


def test_other_people_stay_apart():
    ids = ["7", "70", "7a", "a7", "1-23", "12-3", "123", "0", "\u5f20", "\u738b"]
    assert len(set(map(person_key, ids))) == len(ids)


@pytest.mark.parametrize(
    ("ids", "saved_as", "cause"),
    [
        (("Ваня", "Баня"), "cp1251", "rows 2 and 3 could be one person's or two"),
        (("Иван", "Петр"), "ascii", r"row 2 has a \? in place of a letter"),
    ],
)
def test_ids_that_a_code_page_merges_are_refused(tmp_path, ids, saved_as, cause):
    text = "file,patient,class,x\n" + "".join(f"a,{one},b,1\n" for one in ids)
    (sheet := tmp_path / "sheet.csv").write_text(text, "utf-8")
    assert len(set(read_waves(sheet, "class").groups)) == 2
    sheet.write_text(text, saved_as, "replace")
    with pytest.raises(EcgflowError, match=cause):
        read_rows("ward", Cohort(sheet=sheet))
    with pytest.raises(EcgflowError, match=cause):
        read_waves(sheet, "class")


def table(folder, *titles):
    rows = [f"{','.join([one] * len(titles))},a,1,2" for one in ("007", "7", "8")]
    (folder / "w.csv").write_text("\n".join([f"{','.join(titles)},class,x,y", *rows]))
    return folder / "w.csv"


@pytest.mark.parametrize("title", ["patient", "Subject ID", "participant_no", "MRN", "id"])
def test_waves_are_grouped_by_an_obvious_column(tmp_path, title):
    waves = read_waves(table(tmp_path, title), "class")
    assert waves.groups.tolist() == ["007", "007", "8"]
    assert waves.columns == [3, 4]
    assert read_waves(table(tmp_path, title), "class", ignore=[title]).groups is None


def test_two_such_columns_need_a_choice(tmp_path):
    with pytest.raises(EcgflowError, match="choose with --group"):
        read_waves(table(tmp_path, "patient", "subject"), "class")
