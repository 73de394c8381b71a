"""What is learned on top of a plan: PPO and TD3 from skrl, and the cloned controller."""
