"""The keeper: the process that holds a session's write locks for a host whose hooks come and go."""
