"""The reaper inside pytest."""
