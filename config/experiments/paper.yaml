# Each paper's own settings, with a job for each run, for a cluster.
# The papers' models, such as GPT-J-6B and Llama-3.1-8B, give way to the largest SmolLM2.
model: HuggingFaceTB/SmolLM2-1.7B-Instruct

studies:
  say_select:
    seeds_per_job: 1

  hanabi:
    seeds: 5
    seeds_per_job: 1
    network: {observation: obl, width: 512, layers: 3, memory_layers: 2}
    # The authors' Off-Belief Learning networks. With null for either, the warm start is used.
    pretrained: {ppo_start: ppo/model0.pthw, q_start: dqn/model0.pthw}
    warm_start: {seed: 1000, rounds: 10000, bomb_ramp: 0.5}
    arms:
      scripted_colour: {searches: []}
      model_colour: {questions: yes_no}
      model_rank: {questions: yes_no}
      q_unguided: {guide: none, learner: q}
      q_scripted_colour: {guide: scripted, instruction: colour, learner: q}
      q_model_colour: {guide: model, instruction: colour, learner: q, questions: yes_no}
      q_scrambled_colour: {guide: scrambled, of: q_model_colour}
      q_scripted_rank: {guide: scripted, instruction: rank, learner: q}
      q_model_rank:
        {guide: model, instruction: rank, learner: q, questions: yes_no, searches: [self, adaptation]}
      q_scrambled_rank: {guide: scrambled, of: q_model_rank}
    # A round is ten updates of 128 players' games, which uses each about twice.
    ppo:
      <<: &both
        games: 320
        gamma: 0.999
        lr: 6.25e-5
        lr_decay: 0
        bomb_ramp: 0
        max_gradient_norm: 5
        adam_epsilon: 1.5e-5
      rounds: 75000
      moves: null
      epochs: 2
      minibatches: 5
      gae: 0
      clip: 0.05
      value_weight: 1
      normalise: false
      beta: 2
      lambda: [0.05, 0.042, 0.034, 0.026, 0.018, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01]
      entropy: 0.01
    q:
      <<: *both
      rounds: 25000
      updates: 10
      batch: 128
      buffer: 50000
      burn_in: 10000
      target_every: 2500
      steps: 1
      epsilon: 0.1
      epsilon_spread: 7
      beta: 1
      lambda: [0.15, 0.075, 0.0375, 0.01875, 0.009375]
    tests: 150
    test_games: 1000
    games: 5000
    cross_games: 1000
    belief:
      network: {kind: lstm, width: 512}
      rounds: 100000
      games: 640  # 128 players' games to an update
      minibatches: 10
      lr: 2e-4
      lr_decay: 0
      epsilon: 0.1
      epsilon_spread: 7
    search: {deals: 200, belief_games: 1000, rollouts: 10000, heat: 10000, standard_errors: 0}

  wildfire:
    seeds: 10
    seeds_per_job: 1
    arms:
      model: {questions: text}
      model_rule: {guide: model, controller: rule_llm, questions: text}
      scrambled_rule: {guide: scrambled, of: model_rule}
      model_upstream: {guide: model, questions: text, override_mode: upstream}
      scrambled_upstream: {guide: scrambled, of: model_upstream}
      unguided_plain: null
      unguided_document: null
    # 300,000 steps of three planes, in batches of 9,000 steps and minibatches of 900.
    steps: 900000
    network: {inputs: raw, width: 256, drop_offset: 0}
    ppo: {worlds: 9, steps: 1000, epochs: 3, minibatches: 10, gamma: 0.99, lr: 5e-3}

  excavation:
    seeds: 5
    seeds_per_job: 1
    levels_per_job: 1
    test_maps: 32
    episodes: 1
    policy:
      maps: 600
      mirrored: false
      network: {kind: terra, widths: []}
      clone: null
      rewards: dense
      curriculum:
        levels: [foundations, single, double, double_diagonal, foundations, triple_diagonal, foundations_large]
        up_after: 20
        down_after: 50
      # 7.5e9 steps, on one device in place of four.
      ppo:
        rounds: 14305
        worlds: 16384
        steps: 32
        epochs: 5
        minibatches: 32
        gamma: 0.995
        gae: 0.95
        clip: 0.5
        value_clip: 0.5
        value_weight: 5
        entropy: 0.005
        lr: 3e-4
        lr_decay: 0
        adam_epsilon: 1e-5

  # RLBench's three tasks run as SAPIEN stand-ins. With CoppeliaSim, write `backends: rlbench`.
  manipulation:
    seeds: [1, 3, 5]
    seeds_per_job: 1
    episodes: 100
    arms:
      scripted_ppo: {tasks: null}
      unguided_ppo: {tasks: null}
      model_ppo: {guide: model, learner: ppo}
      scrambled_ppo: {guide: scrambled, of: model_ppo}
      scripted_td3: {guide: scripted, learner: td3}
      unguided_td3: {guide: none, learner: td3}
      model_td3: {guide: model, learner: td3}
      scrambled_td3: {guide: scrambled, of: model_td3}
      model_bc: {guide: model, controller: clone}
      scrambled_bc: {guide: scrambled, of: model_bc}
      model_bc_ppo: {guide: model, controller: clone, learner: ppo}
      scrambled_bc_ppo: {guide: scrambled, of: model_bc_ppo}
      model_bc_td3: {guide: model, controller: clone, learner: td3}
      scrambled_bc_td3: {guide: scrambled, of: model_bc_td3}
    training: {steps: 1000000}
    by_task:
      peg_insert: {steps: 2000000}
      take_lid: {steps: 100000}
      open_drawer: {steps: 300000}
      put_box: {steps: 300000}
    figures:
      modes: {}

resources:
  default: {threads: 1, memory_mb: 2000, minutes: 30, gpus: 0}
  embedded_model: {threads: 4, memory_mb: 12000, minutes: 240}
  hanabi/dataset: {memory_mb: 4000, minutes: 240}
  hanabi/train: {gpus: 1, memory_mb: 16000, minutes: 1440}
  hanabi/evaluate: {gpus: 1, memory_mb: 16000, minutes: 1440}
  excavation/train: {gpus: 1, memory_mb: 16000, minutes: 1440}
  manipulation/train: {memory_mb: 3000, minutes: 1440}
  manipulation/animation: {memory_mb: 4000}
