CREATE TABLE event_adds (id INTEGER PRIMARY KEY, content TEXT);
CREATE TABLE event_updates (id INTEGER PRIMARY KEY, content TEXT);
CREATE TABLE event_deletes (id INTEGER PRIMARY KEY);
