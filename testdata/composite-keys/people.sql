CREATE TABLE people (family VARCHAR(40), given VARCHAR(40), op VARCHAR(10), note TEXT);
CREATE INDEX people_key ON people (family, given);
INSERT INTO people VALUES
    ('O''Brien', 'Pat', 'add', 'quote'),
    ('O''Brien', 'Pat', 'later', 'not ours'),
    ('O''Brien', 'Sam', 'later', 'not ours'),
    ('x'') OR (''1''=''1', 'y\', 'add', 'injection'),
    ('a/b', 'c', 'add', 'slash first'), ('a', 'b/c', 'add', 'slash second'),
    ('a,b', 'c', 'add', 'comma first'), ('a', 'b,c', 'add', 'comma second'),
    ('Cher', NULL, 'add', 'null'), ('Cher', '', 'add', 'empty');
