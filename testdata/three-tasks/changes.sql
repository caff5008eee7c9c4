INSERT INTO event_updates VALUES (1, 'Steel kettle'), (4, 'Updated, but never added');
INSERT INTO event_deletes VALUES (2), (99);
