"""The Jujutsu back end. jj moves commits and writes files; git looks, since jj cannot look unrecorded."""
