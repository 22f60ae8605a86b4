import io
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from fastsim import Estimator, InputError
from tests.analysis.stores import HOSTILE_NAMES, huber_ridge, results_of, skewed, study_of

SCALES = [1, 10, 100]
DRAWS = skewed(0, 60)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    estimators = {"huber": huber_ridge(lam={"geomspace": [0.01, 100, 9]}), "ols": Estimator()}
    study = study_of(estimators, scale=SCALES)
    levels = np.array([cell.scale * (1 + cell.lam) for cell in study.cells])
    risk = levels[:, None] * DRAWS
    trace = risk[..., None] * [4, 2, 1]
    iterations = np.full(risk.shape, 3, np.int32)
    iterations[-1, 0] = 7
    path = tmp_path_factory.mktemp("plots")
    return results_of(path, study, risk, levels, trace=trace, iterations=iterations)


def legend_of(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_a_risk_curve_shows_the_summary(results):
    (axes,) = results.plot(estimators="ols").axes
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "log")
    rows = results.summary().query("estimator == 'ols'")
    points, _, (bars,) = axes.containers[0]
    np.testing.assert_allclose(points.get_xydata().astype(float), rows[["scale", "mean"]])
    np.testing.assert_allclose(
        np.array(bars.get_segments())[..., 1], rows[["mean_low", "mean_high"]]
    )
    np.testing.assert_allclose(axes.lines[0].get_ydata(), rows.predicted)


def test_other_keys_are_thinned_unless_the_user_picks_them(results):
    assert legend_of(results.plot(x="scale"))[:4] == [
        "huber, lam = 0.01",
        "huber, lam = 1",
        "huber, lam = 100",
        "ols",
    ]
    picked = results.plot(x="scale", at={"lam": ["0.3162", 10]})
    assert legend_of(picked)[:2] == ["huber, lam = 0.3162", "huber, lam = 10"]
    titles = [axes.get_title() for axes in results.plot(x="lam").axes]
    assert titles == [f"scale = {scale}" for scale in SCALES]


def test_the_ratio_is_simulation_over_theory(results):
    for axes in results.plot("ratio", x="scale").axes:
        np.testing.assert_allclose(axes.lines[0].get_ydata(), DRAWS.mean())


def test_a_heat_map_puts_each_mean_at_its_place(results):
    (mesh,) = results.plot("heatmap", x="scale", y="lam").axes[0].collections
    expected = np.outer(1 + np.geomspace(0.01, 100, 9), SCALES) * DRAWS.mean()
    np.testing.assert_allclose(mesh.get_array(), expected)


def test_a_distribution_spans_its_sample(results):
    (axes,) = results.plot("distribution", estimators="ols", at={"scale": 10}).axes
    edges = axes.patches[0].get_data().edges
    assert (edges[0], edges[-1]) == pytest.approx((10 * DRAWS.min(), 10 * DRAWS.max()))


def test_traces_are_drawn_and_a_cut_one_is_marked(results):
    figure = results.plot("trace", estimators="ols", at={"scale": 100})
    np.testing.assert_allclose(
        figure.axes[0].lines[0].get_ydata(), DRAWS[0] * np.array([400, 200, 100])
    )
    assert "cut at trace_length" in legend_of(figure)


def test_medians_and_unconverged_fits_are_marked(tmp_path):
    status = np.eye(3, 60, dtype=np.uint8)
    study = study_of(scale=SCALES, winsorize=False)
    figure = results_of(tmp_path, study, DRAWS, np.nan, status=status).plot()
    assert legend_of(figure) == ["ols", "median (there is no mean)", "has unconverged fits"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["risk", "distribution", "heatmap", "winner"])
@pytest.mark.parametrize("risk", [np.zeros(1), np.full(3, np.nan)], ids=["zero", "failed"])
def test_degenerate_results_over_words_still_draw(tmp_path, kind, risk):
    study = study_of({"huber": huber_ridge(solver=["cd", "irls"]), "ols": Estimator()}, scale=[2])
    image = results_of(tmp_path, study, risk, 0).plot(kind)._repr_png_()
    assert image.startswith(b"\x89PNG")


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize(("kind", "scale"), [("risk", SCALES), ("risk", 1), ("distribution", 1)])
def test_names_stay_text(tmp_path, kind, scale):
    study = study_of(dict.fromkeys(HOSTILE_NAMES, Estimator()), scale=scale)
    figure, image = results_of(tmp_path, study, DRAWS).plot(kind), io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        matplotlib.figure.Figure.savefig(figure, image, format="svg")
    texts = {text.lstrip("\u200b") for text in ElementTree.fromstring(image.getvalue()).itertext()}
    assert set(HOSTILE_NAMES) <= texts


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")]
)
def test_saving_leaves_matplotlib_as_it_was(results, tmp_path, suffix, start):
    with matplotlib.rc_context({"font.size": 31}):
        before = matplotlib.rcParams.copy()
        figure = results.plot(estimators="ols", path=tmp_path / f"figure.{suffix}")
        assert dict.items(matplotlib.rcParams) == dict.items(before)
    assert figure.canvas.manager is None
    assert (tmp_path / f"figure.{suffix}").read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "heat"}, 'did you mean "heatmap"'),
        ({"x": "scal"}, 'did you mean "scale"'),
        ({"y": "lam"}, "y does not apply"),
        ({"at": {"scale": 5}}, "1, 10, 100"),
        ({"kind": "heatmap", "estimators": "ols"}, "two different keys"),
        ({"kind": "trace", "metric": "l2_error"}, "traces record the risk"),
        ({"path": "figure.bmp"}, r"\.png or \.pdf or \.svg"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why(results, options, message):
    with pytest.raises(InputError, match=message):
        results.plot(**options)


@pytest.mark.parametrize("kind", ["risk", "ratio"])
@pytest.mark.parametrize(("df", "marked"), [(3, True), (30, False)])
def test_a_mean_with_no_interval_does_not_pass_for_a_precise_one(tmp_path, kind, df, marked):
    figure = results_of(tmp_path, study_of(df=df, scale=[1, 2]), skewed(0, 100)).plot(kind)
    labels = [text.get_text() for text in figure.legends[0].get_texts()]
    assert ("simulated mean, no reliable interval" in labels) == marked
    assert not (marked and "simulated mean, 95% interval" in labels)


def test_a_heat_map_labels_its_grid(results):
    axes = results.plot("heatmap", x="scale", y="lam").axes[0]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["1", "10", "100"]
    assert axes.get_yticklabels()[1].get_text() == "0.03162"


def test_a_series_that_is_left_out_says_why(tmp_path):
    study = study_of({"huber": huber_ridge(), "ols": Estimator()})
    results = results_of(tmp_path, study, DRAWS, [1, np.nan], {"reason": "it is too hard"})
    assert results.plot("ratio").get_suptitle() == "Left out, as it is too hard: ols."
    with pytest.raises(InputError, match="it is too hard"):
        results.plot("ratio", estimators="ols")


def test_a_plot_across_p_does_not_divide_by_it(tmp_path):
    results = results_of(tmp_path, study_of(p=[10, 100], scale=SCALES), DRAWS)
    for options, words in (({}, "prediction error"), ({"metric": "risk"}, "risk")):
        assert results.plot(x="p", **options).axes[0].get_ylabel().startswith(words)
    assert results.plot(x="scale").axes[0].get_ylabel().startswith("risk")


def test_the_winner_is_named_only_where_the_pairs_decide(tmp_path):
    study = study_of({"a": huber_ridge(), "b": huber_ridge(lam=1)}, df=[5, 9], scale=[1, 2])
    levels = np.array([[1, 2, 1.001, 1], [2, 1, 1, 1 + 1e-9]]).reshape(8, 1)
    risk = levels * DRAWS
    risk[2] = risk[2, ::-1]
    (axes,) = results_of(tmp_path, study, risk).plot("winner", x="scale", y="df").axes
    marks = {line.get_gid() or line.get_marker(): line.get_xydata().tolist() for line in axes.lines}
    assert (marks["a"], marks["b"]) == ([[0, 0]], [[1, 0]])
    undecided = [
        xy for line in axes.lines if line.get_marker() == "$?$" for xy in line.get_xydata()
    ]
    assert sorted(map(tuple, undecided)) == [(0, 1), (1, 1)]


def test_timing_shows_the_distance_from_the_final_risk_against_seconds(results):
    line = results.plot("timing", estimators="ols", at={"scale": 10}).axes[0].lines[0]
    np.testing.assert_allclose(line.get_xydata(), [[1e-3, 3], [2e-3, 1], [3e-3, 1e-7]])


@pytest.mark.parametrize("kind", ["distribution", "risk"])
def test_tick_labels_never_overlap(tmp_path, kind):
    study = study_of({f"a rather long name {i}": Estimator() for i in range(5)})
    figure = results_of(tmp_path, study, np.geomspace(2.5e-4, 2.2e-3, 50)).plot(kind)
    figure.set_figwidth(4)
    figure.savefig(io.BytesIO(), dpi=figure.dpi)
    axes = figure.axes[0]
    low, high = axes.get_xlim()
    labels = [
        label
        for label in axes.get_xticklabels(which="both")
        if label.get_text() and low <= label.get_position()[0] <= high
    ]
    boxes = [label.get_window_extent() for label in labels]
    assert len(boxes) >= (5 if kind == "risk" else 2)
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
