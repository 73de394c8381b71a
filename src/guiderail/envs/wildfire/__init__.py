"""Water bombers over a burning island, after HIVEX's Aerial Wildfire Suppression."""
