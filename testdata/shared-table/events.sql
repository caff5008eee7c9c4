CREATE TABLE events (id INTEGER, op VARCHAR(10), name TEXT, PRIMARY KEY (id, op));
INSERT INTO events VALUES
    (1, 'add', 'kettle'), (1, 'update', 'copper kettle'), (1, 'audit', 'for another program'),
    (2, 'add', 'pan'), (2, 'update', 'iron pan'), (2, 'remove', NULL),
    (3, 'add', 'knife');
