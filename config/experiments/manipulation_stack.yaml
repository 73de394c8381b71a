# Can learning mend a plan that nearly always fails? No model is asked.
studies:
  manipulation:
    seeds: 1
    tasks: [stack_cube]
    episodes: 100
    arms:
      scripted_plan: null
      model_plan: null
      scrambled_plan: null
      scripted_ppo: null
      unguided_ppo: null
      scripted_rough_plan: {guide: file, file: config/plans/stack_cube_rough.yaml}
      scripted_rough_ppo: {guide: file, file: config/plans/stack_cube_rough.yaml, learner: ppo}
    training: {steps: 600000, test_every: 20000, test_episodes: 20}

resources:
  manipulation/train: {minutes: 150}
