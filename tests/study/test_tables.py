import re

import pytest

from fastsim import InputError, Study


@pytest.mark.parametrize(
    "edits",
    [
        ("seed", "\ufeffseed"),
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("1000", "1e3"),
        ("1000", "1_000"),
        ("n = 40", "N = 40.0"),
        ("[design]", "[Design]"),
        ('"huber"', '"Huber"', "loss", "Loss"),
        ('"student_t"', '"Student-t"'),
        ('"student_t"', '" student t "'),
        ('"ar1"', '"AR(1)"'),
        ("[1, 10, 100]", "[100, 1.0, 1e1]"),
        ("[1, 10, 100]", "{ geomspace = [1, 100, 3] }"),
        ("[0.5, 1.5]", "{ linspace = [1.5, 0.5, 2] }"),
        ("[estimators.ols]\n", "", "lam = 0.1", "lam = 0.1\n[estimators.ols]"),
        ("[estimators.ols]", '[estimators.ols]\nloss = "squared"\npenalty = "None"'),
        ("[noise]", "[signal]\nnorm = 1\n[noise]"),
    ],
    ids=repr,
)
def test_another_spelling_is_the_same_study(read_edited, edits):
    clean, edited = read_edited(), read_edited(*edits)
    assert edited == clean
    assert [repr(cell) for cell in edited.cells] == [repr(cell) for cell in clean.cells]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seed", "sede", 'unknown key "sede" (did you mean "seed"?)'),
        ("winsorize", "winsorise", '[noise]: unknown key "winsorise" (did you mean "winsorize"?)'),
        ("lam =", "lambda =", 'did you mean "lam"?'),
        ('"huber"', '"hubber"', 'loss = "hubber" is not allowed; it must be one of absolute'),
        ('"huber"', '"hubber"', 'did you mean "huber"?'),
        ('"student_t"', '"normal"', 'did you mean "gaussian"?'),
        ('loss = "huber"', "", 'k applies only with loss = "huber"'),
        ("df =", "alpha =", 'alpha applies only with law = "pareto" or "stable"'),
        ('"ar1"', '"identity"', 'rho applies only with covariance = "ar1"'),
        ('penalty = "ridge"', "", "lam applies only with a penalty"),
        ("rho = 0.5", "rho = 0.5\nentries_df = 5", "entries_df applies only with entries"),
        ("rho = 0.5", "rho = 0.5\ntol = 1e-6", "tol belongs at the top of the file"),
        ("seed = 1", "n = 40", "n belongs in [design]"),
        ("n = 40", "n = 40\nN = 50", "n is given twice"),
        ("k = [0.5, 1.5]", "", 'k is needed with loss = "huber"'),
        ("lam = 0.1", "", "lam or lam_tilde is needed with a penalty"),
        ("rho = 0.5", "", 'rho is needed with covariance = "ar1"'),
        ("n = 40\n", "", "[design]: n is needed"),
        ("lam = 0.1", "lam = 0.1\nlam_tilde = 1", "give lam or lam_tilde, not both"),
        ("p = 20", "p = 20\ngamma = 0.5", "give p or gamma, not both"),
        ("df = 1.5", "df = 1.5\nvariance = 2", "give scale or variance, not both"),
        ("lam = 0.1", "lam = -1", "lam = -1 is not allowed; it must be a number from 0"),
        ("lam = 0.1", "lam = nan", "lam = nan is not allowed"),
        ("lam = 0.1", "lam = [1, inf]", "lam = inf is not allowed"),
        ("lam = 0.1", 'lam = "0.1"', "without quotes"),
        ("lam = 0.1", "lam = true", "lam = true is not allowed"),
        ("lam = 0.1", "lam = [[1, 2]]", "lam = [1, 2] is not allowed"),
        ("lam = 0.1", "lam = 2020-01-01", "lam = 2020-01-01 is not allowed"),
        ("lam = 0.1", "lam = []", "lam lists 0 values"),
        ("lam = 0.1", "lam = [1, 1.0]", "lam lists 1 more than once"),
        ("lam = 0.1", "lam = { geomspace = [0, 1, 5] }", "both ends above 0"),
        ("lam = 0.1", "lam = { geomspace = [1, 2] }", "[first, last, count]"),
        ("lam = 0.1", "lam = { linspace = [1, 2, 1] }", "a count from 2"),
        ("lam = 0.1", "lam = { linspace = [1, 2, 0.1] }", "the count of lam.linspace = 0.1"),
        ("lam = 0.1", "lam = { logspace = [1, 2, 3] }", "one of geomspace, linspace"),
        ("[0.5, 1.5]", "[0, 1.5]", "[estimators.robust]: k = 0 is not allowed"),
        ("[0.5, 1.5]", "nan", "k = nan is not allowed; it must be a finite number"),
        ("n = 40", "n = 40.5", "n = 40.5 is not allowed; it must be a whole number"),
        ("rho = 0.5", "rho = 1", "above -1 and below 1"),
        ("df = 1.5", "df = 0.2", "df = 0.2 is not allowed; it must be from 0.5"),
        ("true", '"yes"', "true or false"),
        ("seed = 1", "seed = [1, 2]", "seed = [1, 2] is not allowed"),
        ("seed = 1", 'record = ["traces"]', 'did you mean "trace"?'),
        ("p = 20", "gamma = 0.001", "gives p = 0"),
        ("[estimators.ols]", '[estimators]\nloss = "huber"', "put it under [estimators.NAME]"),
        ("[estimators.ols]", '[estimators."a\\nb"]', "printable text"),
        ("[design]", "[[design]]", "single brackets"),
        ("seed = 1", "seed = ", "not valid TOML: Invalid value (at line 1"),
        ("seed = 1", "seed = " + "[" * 5000, "not valid TOML"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_input_is_named(read_edited, old, new, message):
    with pytest.raises(InputError, match=f"study.toml: .*{re.escape(message)}"):
        read_edited(old, new)


def test_cells_without_a_meaning_are_refused(read_edited):
    with pytest.raises(InputError, match="no unique fit at p = 50 > n = 40"):
        read_edited("p = 20", "p = [20, 50]", "lam = 0.1", "lam = [0, 1]")
    with pytest.raises(InputError, match="lam_tilde needs a finite σₙ²"):
        read_edited("df = 1.5", "df = [1.5, 2]", "lam =", "lam_tilde =")


def test_an_unreadable_file_is_named(tmp_path):
    (tmp_path / "wide.toml").write_text("seed = 1", encoding="utf-16")
    (tmp_path / "empty.toml").touch()
    for name, message in [
        ("wide.toml", "save it as UTF-8"),
        ("empty.toml", r"\[design\] is missing"),
        ("absent.toml", "No such file"),
        ("", "Is a directory"),
    ]:
        with pytest.raises(InputError, match=message):
            Study.from_toml(tmp_path / name)
