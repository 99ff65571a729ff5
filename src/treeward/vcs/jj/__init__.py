"""The Jujutsu back end. jj makes the changes. git inspects the files, since jj would record a snapshot."""
