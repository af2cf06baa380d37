import os
from types import SimpleNamespace

T = SimpleNamespace(
    guess=0.2,
    gens=2,
    tau=1.0,
    tau0=0.4,
    last=4,
    mix=1,
    log=0.1,
    first=0.45,
    pre=0.65,
    step=0.1,
    center=1.0,
    starts=3,
    pen=10.0,
    pilot=0.12,
    help=0.03,
    bias=1.0,
    firsttau=1.5,
    ref=0.2,
    planned=1,
    local=1,
    tauei=0.6,
)
for k, v in (kv.split("=") for kv in os.environ.get("T", "").split(",") if kv):
    setattr(T, k, type(getattr(T, k))(v))
