# Your own environment. An experiment adds `environment`, `instruction`, `actions`, `describe`
# and, for the scripted arm, `rule`. docs/gymnasium.md explains each key.
seeds: 5

arms:
  unguided: {guide: none}
  scripted: {guide: scripted}
  model: {guide: model}
  scrambled: {guide: scrambled}

masks: true
samples: 20000
max_descriptions: 5000

prompt: prompts/gymnasium/action.txt
lambda: 0.5
lambda_decay: 0.5
prior: {temperature: 1, floor: 0.05}

steps: 50000
network: {width: 64, layers: 2}
ppo:
  worlds: 16
  steps: 64
  epochs: 4
  minibatches: 4
  gamma: 0.99
  gae: 0.95
  clip: 0.2
  lr: 2e-3
  lr_decay: 0.5
  entropy: 0.01
  value_weight: 0.5
  normalise: true
  max_gradient_norm: 0.5
  adam_epsilon: 1e-5

episodes: 20
greedy: true

figures:
  learning_curves: {}
  results: {}
