import numpy as np
import pandas as pd
import pytest

from fastsim import Design, InputError

MATRIX = np.array([[2.0, 0.5, -0.25], [0.5, 1.0, 0.0], [-0.25, 0.0, 3.0]])
VECTOR = np.array([2.0, 1.5, 3.0])
PLAIN = "2,0.5,-0.25\n0.5,1,0\n-0.25,0,3\n"
R = '"","V1","V2","V3"\n"1",2,0.5,-0.25\n"2",0.5,1,0\n"3",-0.25,0,3\n'


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="sigma.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return Design(n=10, p=3, covariance="file", path=tmp_path / name).array

    return read_text


def continental(text):
    return text.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize("notation", [str, continental, lambda text: text.replace(",", "\t")])
@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        R,
        '"V1","V2","V3"\n' + PLAIN,
        R.replace('"",', ""),
        "\ufeff" + R.replace("\n", "\r\n"),
        "Covariance of returns,2024\n,,\n" + PLAIN + ",,\nSource: our survey\n",
        "# saved by savetxt\n" + PLAIN.replace("0.25", "2.5E-01"),
        PLAIN.replace("\n", ",,\n\n"),
        PLAIN.replace(",", ", ").replace("-", "−"),
        "".join(f",{line}\n" for line in R.splitlines()),
    ],
)
def test_a_matrix_as_r_and_spreadsheets_save_it(read, text, notation):
    np.testing.assert_array_equal(read(notation(text)), MATRIX)


@pytest.mark.parametrize("labels", [None, ["a", "b, c", "d"], [1, 2, 3]])
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"sep": " "}])
def test_a_matrix_as_pandas_saves_it(read, labels, header, index, options):
    text = pd.DataFrame(MATRIX, labels, labels).to_csv(header=header, index=index, **options)
    np.testing.assert_array_equal(read(text), MATRIX)


@pytest.mark.parametrize(
    "text",
    [
        "2\n1.5\n3\n",
        "2,1.5,3",
        '"","x"\n"1",2\n"2",1.5\n"3",3\n',
        '"";"x"\n"1";2\n"2";1,5\n"3";3\n',
        '"x"\n"1" 2\n"2" 1.5\n"3" 3\n',
        pd.Series(VECTOR).to_csv(),
        pd.Series(VECTOR).to_csv(index=False),
        pd.Series(VECTOR).to_csv(header=False),
        pd.Series(VECTOR, [2001, 2005, 2009]).to_csv(),
        pd.DataFrame([VECTOR]).to_csv(),
        pd.DataFrame([VECTOR]).to_csv(index=False),
    ],
)
def test_eigenvalues_as_they_are_saved(read, text):
    np.testing.assert_array_equal(read(text), VECTOR)


@pytest.mark.parametrize("labels", [[2001, 2005, 2009], ["age", "sex", 2009]])
def test_labels_that_are_years_are_not_data(read, labels):
    frame = pd.DataFrame(MATRIX, labels, labels)
    np.testing.assert_array_equal(read(frame.to_csv()), MATRIX)
    np.testing.assert_array_equal(read(frame.to_csv(index_label="year")), MATRIX)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of numbers"),
        (PLAIN.replace("1,0", "x,0"), 'line 2 has "x" where a number should be'),
        (PLAIN.replace("1,0", ",0"), "line 2 has an empty cell"),
        (PLAIN.replace("1,0", "NA,0"), r"entry \(2, 2\) of the covariance is nan"),
        (PLAIN.replace("1,0", '"1,000.5",0'), "no thousands separators"),
        (PLAIN.replace("1,0", "1_0,0"), 'line 2 has "1_0"'),
        ("2\n0.5,1\n0.25,0.1,3\n", "half a matrix"),
        ("n/a" + PLAIN[1:], 'line 1 has "n/a"'),
        ('eigenvalue\n"1,200.5"\n2\n0.25\n', 'line 2 has "1,200.5"'),
        ("2\n0.25\n#DIV/0!\n", 'line 3 has "#DIV/0!"'),
        ("a,2\nb,0.5,1\n", "write every entry"),
        ("2,0.5,0.25\n,1,0.1\n,,3\n", "half a matrix"),
        ("2,0.5,-0.25\n0.5,1,0\n", "2 rows of 3 numbers"),
        ('"1,500",0\n0,"2,500"\n', "thousands separator"),
        ("1.500;0\n0;2.500\n", "thousands separator"),
        ('"x"\n1,5\n2,5\n3,5\n', "3 rows of 2 numbers"),
        (PLAIN.replace("0.5,1", "0.6,1"), r"not symmetric: entry \(2, 1\) is 0.6"),
        ("1,2\n2,1\n", "not positive semi-definite.*correlation beyond"),
        ("1\n-2\n3\n", "not positive semi-definite: variance 2 is -2"),
        ("2,0,0\n0.5,1,0\n0.25,0.1,3\n", "one triangle is all zeros"),
        ("0,1\n1,0\n", "every variance of the covariance is 0"),
    ],
)
def test_a_faulty_or_ambiguous_file_is_refused_with_its_cause(read, text, message):
    with pytest.raises(InputError, match=f"sigma.csv: .*{message}"):
        read(text)


def test_npy_files_hold_only_numbers(tmp_path):
    path = tmp_path / "sigma.npy"
    np.save(path, np.asfortranarray(MATRIX, dtype=">f4"))
    np.testing.assert_array_equal(Design(n=9, p=3, covariance="file", path=path).array, MATRIX)
    truncated = path.read_bytes()[:-8]
    for array in (MATRIX.astype(object), MATRIX.astype(complex), np.ones((2, 2, 2)), np.ones(0)):
        np.save(path, array)
        with pytest.raises(InputError, match=r"sigma\.npy"):
            Design(n=9, p=3, covariance="file", path=path)
    for contents in (truncated, b"", PLAIN.encode()):
        path.write_bytes(contents)
        with pytest.raises(InputError, match=r"not a complete \.npy file"):
            Design(n=9, p=3, covariance="file", path=path)


def test_the_path_is_relative_to_the_study_file_and_the_size_must_match(tmp_path, read_edited):
    (tmp_path / "sigma.csv").write_text(PLAIN)
    edits = ('"ar1"', '"file"', "rho = 0.5", 'path = "sigma.csv"')
    study = read_edited(*edits, "p = 20", "p = 3")
    np.testing.assert_array_equal(study.cells[0].covariance.matrix(), MATRIX)
    with pytest.raises(InputError, match="is for p = 3, but the design has p = 20"):
        read_edited(*edits)


def test_an_array_is_copied():
    given = MATRIX.copy()
    design = Design(n=9, p=3, covariance=given)
    given[0, 0] = 9
    np.testing.assert_array_equal(design.array, MATRIX)
