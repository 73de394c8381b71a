# Each study's model arms, their controls and their scripted arms, at `laptop`'s budgets, with ten
# seeds. The margins were set before it first ran. Each is a tenth of its measure's scale, except
# Say-Select's: twenty seeds of yes or no cannot rule out so little.
extends: laptop

studies:
  say_select:
    seeds: {looks: [10, 15, 20]}
    margin: 0.3  # of the seeds

  hanabi:
    seeds: 10
    margin: 2.5  # of 25 points
    # The paper's 3,852 questions, with instructions that no prompt was tuned on.
    instructions:
      colour: {text: prompts/hanabi/colour_reworded.txt}
      rank: {text: prompts/hanabi/rank_reworded.txt}
    arms:
      scripted_colour: {searches: []}
      model_colour: {questions: yes_no}
      model_rank: {questions: yes_no}
    games: 500
    cross_games: 100
    figures: {belief: null}

  wildfire:
    seeds: 10
    margin: 0.1  # of the villages
    fires: [1, 2]
    arms: {scripted_upstream: null, unguided_plain: null, unguided_document: null}
    figures: {episode: null}

  excavation:
    seeds: 10
    margin: 0.1  # of the sites
    test_maps: 12
    episodes: 4
    policy: {seed: null, ppo: {iterations: 400}}  # one for each seed, and so half as long
    # Each role alone. The other of the two that drive gives right answers.
    arms:
      scripted_driving: {guide: scripted, partition: middle, label: "Scripted, delegator and operator"}
      model_delegator: {guide: model, partition: middle, operator: scripted, label: "Model, delegator only"}
      scrambled_delegator: {guide: scrambled, of: model_delegator, label: "Scrambled, delegator only"}
      model_operator: {guide: model, partition: middle, delegator: scripted, label: "Model, operator only"}
      scrambled_operator: {guide: scrambled, of: model_operator, label: "Scrambled, operator only"}
    figures: {dig: null}

  manipulation:
    seeds: 10
    margin: 0.1  # of the episodes
    arms:
      unguided_ppo: {tasks: &hard [stack_cube, peg_insert, put_box]}  # where the default plan fails
      scripted_ppo: {tasks: *hard}
      model_ppo: {guide: model, learner: ppo, tasks: *hard}
      scrambled_ppo: {guide: scrambled, of: model_ppo}
    figures: {films: null}

resources:
  default: {minutes: 60}
