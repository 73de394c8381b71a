"""One network plays both seats: an MLP on what a player sees, times an LSTM on what both do."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from guiderail.rl.networks import dense

Memory = tuple[tuple[Array, Array], ...]  # a cell and an output for each layer

HEAD_SCALE = 0.01  # so that a new policy is close to uniform


class Net(nn.Module):
    """The paper's has 3 and 2 layers, 512 wide. Without one kind it is a plain MLP, or LSTM."""

    width: int
    layers: int
    memory_layers: int
    actions: int

    @nn.nowrap
    def blank_memory(self, games: int) -> Memory:
        return ((jnp.zeros((games, self.width)),) * 2,) * self.memory_layers

    @nn.compact
    def __call__(
        self,
        memory: Memory,
        private: Float[Array, "games time private"],
        public: Float[Array, "games time public"] | None,
    ) -> tuple[Memory, Float[Array, "games time actions"], Float[Array, "games time"]]:
        """The memory afterwards, each action's logit or advantage, and the value."""
        # XLA's CPU backend is much slower with a product of three dimensions than of two.
        shape = private.shape[:-1]
        x = private.reshape(-1, private.shape[-1])
        for layer in range(self.layers):
            x = nn.relu(dense(self.width, 2.0, f"private_{layer}")(x))
        after = []
        if public is not None:
            y = public.reshape(len(x), -1) if self.layers else x
            y = nn.relu(dense(self.width, 2.0, "public")(y)).reshape(*shape, self.width)
            for layer, carry in enumerate(memory):
                cell = nn.OptimizedLSTMCell(self.width, name=f"memory_{layer}")
                carry, y = nn.RNN(cell, return_carry=True)(y, initial_carry=carry)
                after.append(carry)
            x = (x if self.layers else 1) * y.reshape(len(x), self.width)
        choices = dense(self.actions, HEAD_SCALE, "choices")(x)
        value = dense(1, 1.0, "value")(x)
        return tuple(after), choices.reshape(*shape, self.actions), value.reshape(shape)
