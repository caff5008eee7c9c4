CREATE TABLE adds (seq INTEGER PRIMARY KEY, id VARCHAR(20), name TEXT);
CREATE TABLE updates (seq INTEGER PRIMARY KEY, id VARCHAR(20), name TEXT);
CREATE TABLE removes (seq INTEGER PRIMARY KEY, id VARCHAR(20));
INSERT INTO adds VALUES (10, 'returned', 'after its remove'), (1, 'gone', 'before its remove'), (12, 'renewed', 'after its update');
INSERT INTO updates VALUES (11, 'renewed', 'stale');
INSERT INTO removes VALUES (9, 'returned'), (2, 'gone');
