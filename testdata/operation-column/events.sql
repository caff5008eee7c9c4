CREATE TABLE events (seq INTEGER PRIMARY KEY, op VARCHAR(10), id INTEGER, name TEXT);
INSERT INTO events VALUES
    (1, 'add', 1, 'first'), (2, 'UPDATE', 1, 'second'), (3, 'u', 1, 'third'),
    (4, 'Insert', 2, 'old'), (5, 'DELETE', 2, NULL), (6, 'I', 2, 'back again'),
    (7, 'create', 3, 'gone'), (8, 'd', 3, NULL),
    (9, 'c', 4, 'gone'), (10, 'remove', 4, NULL),
    (11, 'upsert', 5, 'unknown operation');
