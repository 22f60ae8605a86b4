import ctypes
import dataclasses
import shutil
import signal

import h5py
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import fastsim
from bench.survival import same_results
from fastsim import Design, Estimator, FastsimError, Huber, InputError, Ridge, Study
from fastsim.simulate import job, simulator
from fastsim.simulate.plan import plan_study
from fastsim.simulate.simulator import Simulator
from fastsim.simulate.stage import Stage
from fastsim.store.files import sole_writer
from fastsim.store.reader import Store
from tests.replays import ladders_in
from tests.simulate.runs import STUDY, run, study_file
from tests.store.samples import flip_byte

pytestmark = pytest.mark.usefixtures("short_blocks")


@pytest.fixture
def watch(monkeypatch):
    """Calls a function with the first replication of each block, as it is about to be computed."""
    compute = Simulator.run

    def install(observer):
        def observed(self, start, stop, *rest):
            if start < stop:  # Compiling runs an empty block.
                observer(start)
            return compute(self, start, stop, *rest)

        monkeypatch.setattr(Simulator, "run", observed)

    return install


def test_eight_threads_and_other_blocks_give_the_same_distinct_results(
    small_study, plain_run, path
):
    store = run(small_study, path, threads=8)
    assert same_results(plain_run, path)
    assert len(np.unique(store.read("noise_energy", 0))) == 1000


def test_the_comparison_notices_another_seed(plain_run, path, tmp_path):
    run(study_file(tmp_path, STUDY.replace("seed = 7", "seed = 8")), path)
    assert not same_results(plain_run, path)


def test_the_store_holds_the_whole_study(tmp_path, path):
    matrix = np.eye(20) + 0.25
    np.save(tmp_path / "sigma.npy", matrix)
    text = (
        STUDY.replace('"ar1"\nrho = 0.5', '"file"\npath = "sigma.npy"') + "[signal]\nnorm = [1, 2]"
    )
    study = Study.from_toml(study_file(tmp_path, text))
    run(study, path, replications=3)
    (tmp_path / "sigma.npy").unlink()
    store = Store(path)
    assert store.study() == study.with_replications(3)
    assert np.array_equal(store.header.covariance, matrix) and len(store.header.signals) == 2
    for index, cell in enumerate(study.cells):
        assert np.array_equal(store.signal(index), [cell.beta, cell.prior])
    stored = [cell.prediction["prediction_error"] for cell in store.cells]
    assert stored == pytest.approx(fastsim.predict(study, "prediction_error").predicted.tolist())
    assert (store.seconds > 0).all()


def test_a_risk_is_written_after_the_numbers_that_go_with_it(plain_run):
    assert list(Store(plain_run).layout.fields)[-2:] == ["risk", "status"]


def test_extension_computes_only_what_is_new(small_study, plain_run, path, watch):
    run(small_study, path, replications=100)
    watch((starts := []).append)
    run(small_study, path)
    assert sorted(starts) == list(range(64, 1000, 64))
    assert same_results(plain_run, path)


def test_extras_survive_shards_extension_and_merging(small_study, tmp_path, path):
    extras = {"record": ["trace", "coefficients"], "trace_length": 5, "replications": 200}
    study = dataclasses.replace(Study.from_toml(small_study), **extras)
    shards = [tmp_path / f"{number}.h5" for number in range(3)]
    for number, shard in enumerate(shards):
        run(study, shard, shard=(number, 3), replications=10)
        numbers = run(study, shard, shard=f"{number}/3", replications=150).replication_numbers()
        assert numbers.tolist() == list(range(number, 150, 3))
    fastsim.merge(shards, path)
    assert len(run(study, path).fields) == 10
    assert same_results(run(study, tmp_path / "plain.h5").path, path)


def test_asking_for_fewer_or_as_many_changes_nothing(small_study, plain_run, path):
    shutil.copy(plain_run, path)
    for replications in (10, 1000):
        assert run(small_study, path, replications=replications).completed == 1000
    assert path.read_bytes() == plain_run.read_bytes()


def test_a_damaged_block_is_reported_and_recomputed(small_study, plain_run, path, watch, capsys):
    flip_byte(run(small_study, path), "risk", cell=1, row=130)
    assert fastsim.info(path)["damaged"] == "replications 128 to 191 fail their checksum"
    watch((starts := []).append)
    run(small_study, path, progress=True)
    assert starts == [128] and same_results(plain_run, path)
    assert "128 to 191" in capsys.readouterr().err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.usefixtures("ctrl_c_raises")
def test_a_signal_commits_what_is_finished(small_study, plain_run, path, watch, number):
    watch(lambda start: start == 640 and signal.raise_signal(number))
    with pytest.raises(KeyboardInterrupt):
        run(small_study, path, threads=1)
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    # At most four blocks are under way at a time.
    assert 640 - 4 * 64 <= Store(path).completed < 1000
    watch(lambda start: None)
    assert same_results(plain_run, run(small_study, path).path)


@pytest.mark.parametrize("damage", [None, RuntimeError("no compiled object")])
@pytest.mark.usefixtures("ctrl_c_raises")
def test_ctrl_c_within_a_callback_of_the_compiler_is_obeyed(small_study, path, monkeypatch, damage):
    def compile_(_):
        ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))()
        if damage:
            raise damage

    monkeypatch.setattr(Simulator, "compile", compile_)
    with pytest.raises(KeyboardInterrupt):
        run(small_study, path)
    assert not list(path.parent.iterdir())


def test_a_failing_block_keeps_the_finished_ones(small_study, path, watch):
    def exhaust(start):
        if start >= 128:
            raise MemoryError("no room")

    watch(exhaust)
    with pytest.raises(FastsimError, match=r"MemoryError: no room.*resume"):
        run(small_study, path, threads=1)
    assert Store(path).completed == 128


def test_blas_has_one_thread_during_a_run_and_its_own_count_after(small_study, path, watch):
    def blas_threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    import scipy.linalg  # noqa: F401

    seen = set()
    watch(lambda _: seen.update(blas_threads()))
    with threadpool_limits(2):
        before = blas_threads()  # A serial BLAS, as some oracles load, stays at one.
        run(small_study, path, replications=100)
        assert 2 in before and (seen, blas_threads()) == ({1}, before)


def test_the_bar_is_on_stderr_with_the_time_left(small_study, path, capsys):
    run(small_study, path, progress=True)
    out, err = capsys.readouterr()
    assert not out and "1,000/1,000 replications" in err and "00:00 left" in err


def test_reformatting_and_reordering_the_study_is_no_change(plain_run, path, tmp_path):
    text = """
    estimators."huber/ridge" = { lam = 1e-1, penalty = "Ridge", k = 1.5, loss = "huber" }
    estimators.ols = { loss = "squared" }  # the default
    noise = { scale = [10.0, 1], winsorize = true, df = 1.5, law = "student_t" }
    design = { rho = 0.5, covariance = "ar1", p = 20, n = 40 }
    seed = 7
    """
    run(study_file(tmp_path), path, replications=500)
    run(study_file(tmp_path, text), path, replications=1000)
    assert same_results(plain_run, path)


class TestRefusals:
    @pytest.fixture(autouse=True)
    def untouched(self, plain_run, path):
        shutil.copy(plain_run, path)
        yield
        assert path.read_bytes() == plain_run.read_bytes()
        assert not list(path.parent.glob(".*"))

    @pytest.mark.parametrize(
        ("old", "new", "named"),
        [("k = 1.5", "k = 2", r"huber/ridge\.k"), ("[1, 10]", "[1, 20]", r"noise\.scale")],
    )
    def test_a_changed_study(self, path, tmp_path, old, new, named):
        with pytest.raises(InputError, match=f"cannot resume .*{named}"):
            run(study_file(tmp_path, STUDY.replace(old, new)), path, replications=2000)

    def test_other_draws_though_the_store_still_opens(self, small_study, path, monkeypatch):
        monkeypatch.setattr(job, "DRAWS_VERSION", job.DRAWS_VERSION + 1)
        with pytest.raises(InputError, match="random draws differ"):
            run(small_study, path, replications=2000)
        with pytest.raises(InputError, match=r"cannot replay .*random draws differ"):
            fastsim.replay(path, "ols", 0, {"scale": 1})
        assert len(fastsim.load(path).summary_rows("risk")) == 4

    def test_another_route(self, small_study, path):
        request = job.Job(Study.from_toml(small_study))
        routes = [route._replace(precision="float16") for route in request.plan.routes]
        vars(request)["plan"] = request.plan._replace(routes=routes)
        with pytest.raises(InputError, match=r"another way \(precision"):
            request.existing_store(path)

    def test_a_second_writer(self, small_study, path):
        with sole_writer(path), pytest.raises(InputError, match="another process is writing"):
            run(small_study, path, replications=2000)

    def test_a_shard_of_a_whole_run(self, small_study, path):
        with pytest.raises(InputError, match="holds the whole run, not shard 1/2"):
            run(small_study, path, shard="1/2")

    def test_a_file_that_is_no_store(self, small_study, tmp_path):
        with h5py.File(tmp_path / "other.h5", "w") as file:
            file["precious"] = [1, 2]
        for other in (tmp_path / "other.h5", study_file(tmp_path)):
            before = other.read_bytes()
            with pytest.raises(InputError, match="is not a fastsim store"):
                run(small_study, other)
            assert other.read_bytes() == before

    def test_an_extension_beyond_the_disk(self, small_study, path, monkeypatch):
        monkeypatch.setattr("fastsim.store.files.free_space", lambda _: 10**9)
        with pytest.raises(FastsimError, match=r"needs 2[0-9][0-9] GB, and 1 GB is free"):
            run(small_study, path, replications=10**9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threads": 0}, "threads = 0"),
        ({"replications": -1}, "replications = -1"),
        ({"target_mcse": float("nan")}, "target_mcse = nan"),
        ({"target_mcse": 0.1, "shard": "0/2"}, "a shard cannot"),
        ({"shard": "0/1001"}, "cannot fill 1,001 shards"),
        ({"executor": 4}, "executor must be"),
        ({"executor": 4, "scheduler": ""}, "not both"),
        ({"scheduler": " "}, "address is empty"),
    ],
)
def test_bad_options_leave_no_file(small_study, path, options, message):
    with pytest.raises(InputError, match=message):
        run(small_study, path, **options)
    assert not list(path.parent.iterdir())


def test_a_missing_directory_is_named(small_study, tmp_path):
    with pytest.raises(InputError, match=r"there is no directory .*absent"):
        run(small_study, tmp_path / "absent" / "store.h5")


def test_a_design_beyond_memory_is_refused_with_the_figure(small_study, path):
    huge = {"design": Design(n=10**8, p=10**5), "engine": "dense"}
    study = dataclasses.replace(Study.from_toml(small_study), **huge)
    for attempt in (lambda: run(study, path), fastsim.dry_run(study, path).check):
        with pytest.raises(InputError, match=r"needs about [\d.,]+ TB of memory"):
            attempt()
    assert not list(path.parent.iterdir())


def test_a_cap_on_address_space_limits_the_default_threads(small_study, monkeypatch):
    small = Study.from_toml(small_study)
    large = dataclasses.replace(small, design=Design(n=200_000, p=100_000))
    monkeypatch.setattr(job, "usable_cores", lambda: 4)
    monkeypatch.setattr(job, "address_space", lambda: 2e9)
    assert [fastsim.dry_run(study).threads for study in (small, large)] == [4, 1]


def test_a_dry_run_foretells_the_store_and_writes_nothing(small_study, path):
    forecast = fastsim.dry_run(small_study, path, replications=2000)
    forecast.check()
    assert not list(path.parent.iterdir())
    store = run(small_study, path, replications=2000)
    assert forecast.file_bytes == pytest.approx(path.stat().st_size, rel=0.1)
    for row, cell in zip(forecast.rows, store.cells, strict=True):
        assert (row["estimator"], row["scale"]) == (cell.estimator, cell.point["scale"])
        assert (row["engine"], row["solver"]) == (cell.route["engine"], cell.route["solver"])
    assert fastsim.dry_run(small_study, path, replications=2500).replications == 500


def test_info_shows_the_study_progress_and_provenance(plain_run):
    lines = fastsim.info(plain_run)
    assert lines["replications"] == "1,000 of 1,000 (complete)"
    assert "scale = [1, 10]" in lines["noise"] and "k = 1.5" in lines["estimator huber/ridge"]
    assert (lines["fastsim"], lines["numpy"]) == (fastsim.__version__, np.__version__)


@pytest.mark.parametrize("engine", ["lazy", "dense"])
@pytest.mark.parametrize("foreseen", [True, False], ids=["foreseen", "refused by the system"])
def test_a_rescue_without_memory_leaves_its_fits_unconverged_and_counted(
    foreseen, engine, small_study, path, tmp_path, monkeypatch
):
    def impatient(study):
        plan = plan_study(study)._replace(block_size=16)
        for rungs in ladders_in(plan):
            rungs[0] = rungs[0]._replace(step_limit=steps)
        return plan

    def refusing(stage, rescuers, *rest):
        if rescuers:
            raise MemoryError
        return allocate(stage, rescuers, *rest)

    estimators = {"huber": Estimator(Huber(1.5), Ridge(), 0.1, solver="cg")}
    changes = {"estimators": estimators, "engine": engine, "replications": 60}
    study, allocate = dataclasses.replace(Study.from_toml(small_study), **changes), Stage.memory
    steps = int(np.median(Simulator(study).run(0, 60).columns["iterations"][0]))
    monkeypatch.setattr(job, "plan_study", impatient)
    rescued = run(study, tmp_path / "rescued.h5")
    if foreseen:
        monkeypatch.setattr(simulator, "spare_memory", lambda: 1000)
    else:
        monkeypatch.setattr(Stage, "memory", refusing)
    store = run(study, path)
    unconverged = store.read("status", 0) != 0
    assert store.completed == 60 and 0 < unconverged.sum() < 60
    assert fastsim.load(path).summary_rows("risk")[0]["unconverged"] == unconverged.sum()
    assert not rescued.read("status", 0).any()
    finished = store.read("risk", 0)[~unconverged]
    np.testing.assert_array_equal(finished, rescued.read("risk", 0)[~unconverged])
