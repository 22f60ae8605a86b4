"""The models in which `bench.coverage` tests the intervals: small, so that fits are cheap."""

from fastsim import (
    Absolute,
    Contaminated,
    Design,
    Estimator,
    Gaussian,
    Huber,
    Laplace,
    Lasso,
    Noise,
    Pareto,
    Power,
    Quantile,
    Ridge,
    Stable,
    StudentT,
    Study,
)

ESTIMATORS = {
    "ols": Estimator(),
    "ridge": Estimator(penalty=Ridge(), lam=1.0),
    "lasso": Estimator(penalty=Lasso(), lam=0.4),
    "power": Estimator(Power(1.5)),
    "huber": Estimator(Huber(1.5)),
    "huber_ridge": Estimator(Huber(1.5), Ridge(), lam=0.1),
    "huber_lasso": Estimator(Huber(1.5), Lasso(), lam=0.05),
    "absolute": Estimator(Absolute()),
    "quantile": Estimator(Quantile(0.8)),
    "faint_ridge": Estimator(penalty=Ridge(), lam=1e-3),
    "strong_lasso": Estimator(penalty=Lasso(), lam=1.5),
}
USUAL = "ols ridge lasso power huber huber_ridge"

NOISES = {
    "gaussian": Noise(Gaussian()),
    "laplace": Noise(Laplace()),
    "t1": Noise(StudentT(1)),
    "t2.5": Noise(StudentT(2.5)),
    "t4.5": Noise(StudentT(4.5)),
    "t8": Noise(StudentT(8)),
    "pareto4.5": Noise(Pareto(4.5)),
    "stable1.5": Noise(Stable(1.5)),
    "t1.5-winsorised": Noise(StudentT(1.5), winsorize=True),
    "pareto0.8-winsorised": Noise(Pareto(0.8), winsorize=True),
    "stable1.9-winsorised": Noise(Stable(1.9), winsorize=True),
    "0.1x10": Noise(Contaminated(0.1, 10)),
    "0.03x1000": Noise(Contaminated(0.03, 1000)),
    "0.01x10": Noise(Contaminated(0.01, 10)),
    "0.001x100": Noise(Contaminated(1e-3, 100)),
    "0.0001x30": Noise(Contaminated(1e-4, 30)),
    "0.00001x1000": Noise(Contaminated(1e-5, 1000)),
    "0.00001x10": Noise(Contaminated(1e-5, 10)),
}
FAINT = {"0.001x100-faint": Noise(Contaminated(1e-3, 100), scale=0.01)}

SETTINGS = [
    *((30, 10, noise, USUAL) for noise in NOISES),
    (30, 10, "0.001x100-faint", "ridge lasso huber"),
    (30, 10, "gaussian", "strong_lasso"),
    (30, 10, "t1.5-winsorised", "strong_lasso quantile"),
    (30, 1, "gaussian", "ols huber"),
    (30, 1, "0.01x10", "ols huber"),
    # Nearly square.
    (14, 10, "gaussian", "ols faint_ridge"),
    (16, 10, "t1.5-winsorised", "ols absolute"),
    (10, 10, "gaussian", "faint_ridge"),
    (20, 10, "0.001x100", "absolute huber huber_lasso"),
    (20, 10, "t2.5", "absolute huber quantile"),
    # Wide.
    (15, 30, "t4.5", "ols ridge lasso huber_ridge"),
    (15, 30, "0.001x100", "lasso huber_ridge huber_lasso"),
]


def studies(replications: int) -> dict[str, Study]:
    """Each setting by name, as in "30x10/t4.5/ols"; the name ends with its first estimator."""
    return {
        f"{n}x{p}/{noise}/{names.split()[0]}": Study(
            design=Design(n=n, p=p),
            noise=(NOISES | FAINT)[noise],
            estimators={name: ESTIMATORS[name] for name in names.split()},
            replications=replications,
            engine="dense",
            seed=seed,
        )
        for seed, (n, p, noise, names) in enumerate(SETTINGS)
    }
