"""Times random calls of every public function beside the peers, and lists the worst.

python bench/sweep.py SEED [--cases 200] [--bytes 1e3 1e8] [--form tensor] [--use kept] [WORD...]
"""

import argparse
import ctypes
import time
from collections import defaultdict
from functools import partial
from statistics import geometric_mean, median

import numpy as np
from peers import jax, torch
from random_calls import KINDS

import restride as rs

FORMS = {
    "ndarray": lambda a: a,
    "Array": rs.asarray,
    "tensor": lambda a: torch.from_numpy(a),
    "jax": lambda a: jax.numpy.array(a),
}
KEPT_BYTES = 1 << 30


def seconds(job, calls):
    start = time.perf_counter()
    for _ in range(calls):
        job()
    return (time.perf_counter() - start) / calls


def looped(job, size):
    """Called again and again, with each result freed."""
    calls = max(int(0.001 / seconds(job, 1)), 1)
    return median(seconds(job, calls) for _ in range(7 if size < 3e7 else 3))


def kept(job, size):
    """No result is freed, so each takes fresh pages."""
    results = []
    rs.empty_cache()
    ctypes.CDLL(None).malloc_trim(0)  # glibc's cache serves the peers
    return seconds(lambda: results.append(job()), min(max(KEPT_BYTES // 8 // size, 2), 2000))


def read(job, size):
    """Each result is read once, by one thread."""

    def job_and_read():
        result = job()
        for piece in result if isinstance(result, (list, tuple)) else [result]:
            np.asarray(piece).ravel("K").view("u1").max()

    return looped(job_and_read, size)


def cold(job, size):
    """Every library's threads have gone to sleep."""
    return median(time.sleep(0.02) or seconds(job, 1) for _ in range(7))


USES = {use.__name__: use for use in (looped, kept, read, cold)}


def peer_jobs(call, form):
    """Tensors and JAX arrays compete with their own library, if it can make the call."""
    jobs = {"numpy": partial(call.numpy, *call.arrays)}
    if torch and call.torch and call.suits("tensor"):
        jobs["torch"] = partial(call.torch, *map(torch.from_numpy, call.arrays))
    if jax and call.jax and call.suits("jax"):
        compiled, held = jax.jit(call.jax), [jax.numpy.array(a) for a in call.arrays]
        jobs["jax"] = lambda: jax.block_until_ready(compiled(*held))
    own = {"tensor": "torch", "jax": "jax"}.get(form)
    return {own: jobs[own]} if own in jobs else jobs


def plain_copy(call):
    src = np.ones(call.size, "u1")
    if call.fresh:
        return partial(rs.copy, src)
    return partial(lambda dst: rs.copyto(dst, src) or dst, src.copy())


def measure(call, form, use):
    """Seconds for each library, and for a plain copy of as many bytes as the call writes."""
    ours = partial(call.restride, *map(FORMS[form], call.arrays))
    jobs = {"restride": ours} | peer_jobs(call, form) | {"plain": plain_copy(call)}
    times = {}
    for _ in range(2):
        for library, job in jobs.items():
            if library == "restride" or times.get(library, 0) < 4 * min(times.values()):
                job()
                time.sleep(0.01)
                times[library] = min(use(job, call.size), times.get(library, np.inf))
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("words", nargs="*", help="only the kinds of call that have one of these")
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--only", type=int, nargs="*", help="the numbers of the cases to run")
    parser.add_argument("--bytes", type=float, nargs=2, default=(1e3, 1e8))
    parser.add_argument("--form", choices=FORMS, default="ndarray")
    parser.add_argument("--use", choices=USES, default="looped")
    options = parser.parse_intermixed_args()
    kinds = [kind for kind in KINDS if any(w in kind.__name__ for w in options.words or [""])]
    leads, lines = defaultdict(list), []
    print("case  vs best  of plain  microseconds  fastest peer")
    for number in options.only or range(options.cases):
        rng, kind = np.random.default_rng([options.seed, number]), kinds[number % len(kinds)]
        call = kind(rng, int(np.exp(rng.uniform(*np.log(options.bytes)))))
        if not call.suits(options.form, ours=True):
            continue
        times = measure(call, options.form, USES[options.use])
        ours, plain = times.pop("restride"), times.pop("plain")
        peer = min(times, key=times.get)
        leads[kind.__name__].append(lead := times[peer] / ours)
        line = (
            f"{number:4} {lead:8.2f} {plain / ours:9.2f} {ours * 1e6:13.1f}  {peer:6} {call.name}"
        )
        lines.append((lead, line))
        print(line, flush=True)
    print("\nThe worst:", *(line for _, line in sorted(lines)[:15]), "", sep="\n")
    for name, values in (leads | {"all": [lead for lead, _ in lines]}).items():
        mean = geometric_mean(values)
        print(f"{name:14} {len(values):4} cases, vs best {mean:5.2f}, worst {min(values):.2f}")


if __name__ == "__main__":
    if jax:
        jax.config.update("jax_enable_x64", True)
    main()
