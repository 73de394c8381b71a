"""How JAX compiles in a test's own process. The programs that a test starts compile as a user's do.

Most tests compile for far longer than they compute, so they get code that is quick to make and slow
to run. One that is marked `optimised` or `reference` gets the code that users get.
"""

import jax
from jax._src import compiler
from jax.experimental.compilation_cache import compilation_cache

UNOPTIMISED = "jax_disable_most_optimizations"
# Without optimisation, XLA's older code generator takes half the time. JAX 0.11 has only the newer.
OLDER_GENERATOR = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}
# The same for a program that a test starts, if it only shows that something runs.
QUICK_TO_COMPILE = {
    UNOPTIMISED.upper(): "1",
    "XLA_FLAGS": " ".join(f"--{flag}={str(on).lower()}" for flag, on in OLDER_GENERATOR.items()),
}
users_options = compiler.get_compile_options


def quick_options(*, env_options_overrides, **rest):
    return users_options(env_options_overrides=env_options_overrides | OLDER_GENERATOR, **rest)


def optimise(wanted):
    if wanted and jax.config.read(UNOPTIMISED):
        jax.clear_caches()  # or it would run what an earlier test compiled
    jax.config.update(UNOPTIMISED, not wanted)
    compiler.get_compile_options = users_options if wanted else quick_options


def keep_programs_in(folder):
    """JAX read its variables as the tests were collected, before the folder was known."""
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    compilation_cache.reset_cache()
