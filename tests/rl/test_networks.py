import flax.linen as nn
import jax
import numpy as np
import pytest

from guiderail.rl.networks import conv


@pytest.mark.parametrize(
    ("side", "stride", "padding"),
    [(3, 1, "SAME"), (8, 4, "VALID"), (4, 2, "VALID"), (4, 2, "SAME")],
)
def test_conv_gives_the_outputs_and_grads_of_flaxs(side, stride, padding):
    images = np.random.default_rng(0).normal(size=(2, 21, 18, 3)).astype(np.float32)
    theirs = nn.Conv(5, (side, side), stride, padding)
    params = theirs.init(jax.random.key(0), images)

    def outputs_and_grads(layer):
        outputs, backward = jax.vjp(layer.apply, params, images)
        return outputs, backward(outputs)

    ours, wanted = (
        jax.jit(outputs_and_grads, static_argnums=0)(layer)
        for layer in (conv(5, side, stride, padding=padding), theirs)
    )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-3, rtol=1e-4), ours, wanted)
