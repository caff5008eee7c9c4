-- An index of format version 1. Users have such files, so never edit this one.
PRAGMA application_id = 1413892440;
PRAGMA user_version = 1;
CREATE TABLE documents (id INTEGER PRIMARY KEY, reference TEXT NOT NULL UNIQUE, fields TEXT NOT NULL);
CREATE VIRTUAL TABLE words USING fts5(text, content = '', contentless_delete = 1, tokenize = 'unicode61 remove_diacritics 2');
INSERT INTO documents VALUES (1, 'a', '{"name":"Café crème"}'), (2, 'b', '{"name":"東京"}');
INSERT INTO words (rowid, text) VALUES (1, 'Café crème'), (2, '東 京');
