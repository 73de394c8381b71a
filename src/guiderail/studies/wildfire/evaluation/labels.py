"""The names under which results are filed: conditions, yardsticks and HIVEX's tags."""

HELP_ON, HELP_OFF = "help_on", "help_off"
RANDOM_PILOT, SCRIPTED_PILOT = "random_pilot", "scripted_pilot"


ENVIRONMENT = "AerialWildfireSuppression"
TAGS = {
    "reward": "Environment/Cumulative Reward",
    "crashes": f"{ENVIRONMENT}/Crash Count",
    "trees_extinguished": f"{ENVIRONMENT}/Extinguishing Trees",
    "extinguishing_reward": f"{ENVIRONMENT}/Extinguishing Trees Reward",
    "fire_out": f"{ENVIRONMENT}/Fire Out",
    "village_threatened": f"{ENVIRONMENT}/Fire too Close to City",
    "trees_prepared": f"{ENVIRONMENT}/Preparing Trees",
    "preparing_reward": f"{ENVIRONMENT}/Preparing Trees Reward",
    "drops": f"{ENVIRONMENT}/Water Drop",
    "refills": f"{ENVIRONMENT}/Water Pickup",
}
