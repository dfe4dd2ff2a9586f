# The preset that DVC runs and versions. Its settings are in config/.
preset: demo
