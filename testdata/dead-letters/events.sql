CREATE TABLE events (id INTEGER PRIMARY KEY, name TEXT, pack INTEGER);
INSERT INTO events VALUES (1, 'to be retried', 0), (2, 'sound', 4), (3, 'to be superseded', 0), (4, 'to be dropped', 0);
