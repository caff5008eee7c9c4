CREATE TABLE events (id INTEGER PRIMARY KEY, name TEXT);
INSERT INTO events VALUES (1, 'kettle'), (2, 'pan'), (3, 'knife');
