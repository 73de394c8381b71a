# Hanabi at a size that two cores can train. docs/hanabi.md explains each key.
variant: full
seeds: 3

instructions:
  colour: {text: prompts/hanabi/colour.txt, rule: colour}
  rank: {text: prompts/hanabi/rank.txt, rule: rank}
prompts: {yes_no: prompts/hanabi/yes_no.txt, compact: prompts/hanabi/compact.txt}

arms:
  unguided: {guide: none}
  scripted_colour: {guide: scripted, instruction: colour}
  model_colour: {guide: model, instruction: colour}
  scrambled_colour: {guide: scrambled, of: model_colour}
  scripted_rank: {guide: scripted, instruction: rank}
  model_rank: {guide: model, instruction: rank}
  scrambled_rank: {guide: scrambled, of: model_rank}

learner: ppo
network: {observation: derived, width: 128, layers: 2, memory_layers: 0}
warm_start: {seed: 1000, rounds: 40, lr_decay: 0, bomb_ramp: 0.5, entropy: 0.05}

ppo:
  rounds: 550
  games: 256
  moves: 32
  epochs: 1
  minibatches: 8
  gamma: 0.99
  gae: 0.85
  clip: 0.2
  value_weight: 0.5
  normalise: true
  lr: 2e-3
  lr_decay: 0.5
  bomb_ramp: 0
  max_gradient_norm: 0.5
  adam_epsilon: 1e-5
  beta: 4
  lambda: [0.12, 0.1, 0.08, 0.06]
  entropy: [0.05, 0.04, 0.03, 0.02, 0.01]

q:
  rounds: 600
  games: 64
  updates: 4
  batch: 32
  buffer: 2000
  burn_in: 256
  target_every: 50
  steps: 3
  epsilon: 0.2
  epsilon_spread: 2
  gamma: 0.99
  lr: 2e-3
  lr_decay: 0.5
  bomb_ramp: 0.8
  max_gradient_norm: 5
  adam_epsilon: 1.5e-5
  beta: 1
  lambda: [0.15, 0.075, 0.04]

tests: 10
test_games: 500
games: 1000
cross_games: 500

figures:
  learning_curves: {}
  action_matrix: {}
  action_matrix_overall: {}
  cross_play: {}
