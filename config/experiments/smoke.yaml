# Proves the wiring. It trains too briefly for its results to mean anything.
extends: laptop
model: HuggingFaceTB/SmolLM2-135M-Instruct

studies:
  say_select:
    seeds: 3
    episodes: 2000
  hanabi:
    variant: small
    warm_start: {rounds: 4}
    ppo: {rounds: 4}
    tests: 2
    games: 100
    cross_games: 100
  wildfire:
    steps: 20000
    train_maps: 8
    test_maps: 4
    ppo: {worlds: 4, minibatches: 2}
  excavation:
    levels: [single, double]
    test_maps: 2
    episodes: 1
    rounds: 60
    policy:
      levels: [single]
      maps: 2
      clone: {episodes: 64, epochs: 20}
      ppo: {rounds: 2, worlds: 16, minibatches: 2, lr: 1e-4}
  manipulation:
    seeds: 1
    tasks: [pick_cube, put_box]
    episodes: 4
    training:
      steps: 128
      test_every: 64
      test_episodes: 1
      ppo: {rollout: 64}
