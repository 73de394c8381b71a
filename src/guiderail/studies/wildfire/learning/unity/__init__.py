"""The `unity` backend: a build of HIVEX, driven through mlagents-envs."""
