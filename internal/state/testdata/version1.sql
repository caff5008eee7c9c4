CREATE TABLE IF NOT EXISTS tablefeed_store (id INTEGER PRIMARY KEY, version INTEGER NOT NULL, counter BIGINT NOT NULL);
CREATE TABLE IF NOT EXISTS tablefeed_letters (id BIGINT PRIMARY KEY, ordinal BIGINT NOT NULL, status VARCHAR(16) NOT NULL, attempts INTEGER NOT NULL, created BIGINT NOT NULL, task BYTEA, task_hash BYTEA NOT NULL, folded_task_hash BYTEA NOT NULL, destination_hash BYTEA NOT NULL, reference_hash BYTEA, event_hash BYTEA NOT NULL, body_size BIGINT NOT NULL);
CREATE INDEX tablefeed_letters_ordinal ON tablefeed_letters (ordinal);
CREATE INDEX tablefeed_letters_status ON tablefeed_letters (status, ordinal);
CREATE INDEX tablefeed_letters_destination ON tablefeed_letters (destination_hash, status, ordinal);
CREATE INDEX tablefeed_letters_reference ON tablefeed_letters (reference_hash);
CREATE INDEX tablefeed_letters_event ON tablefeed_letters (event_hash);
CREATE TABLE IF NOT EXISTS tablefeed_letter_parts (letter_id BIGINT NOT NULL, body_offset BIGINT NOT NULL, data BYTEA NOT NULL, PRIMARY KEY (letter_id, body_offset));
CREATE TABLE IF NOT EXISTS tablefeed_progress (task_hash BYTEA PRIMARY KEY, task BYTEA, last_success BIGINT NOT NULL, caught_up BIGINT NOT NULL, last_error BYTEA);
CREATE TABLE IF NOT EXISTS tablefeed_jobs (folded_task_hash BYTEA NOT NULL, kind_hash BYTEA NOT NULL, body_offset BIGINT NOT NULL, revision BIGINT NOT NULL, data BYTEA NOT NULL, PRIMARY KEY (folded_task_hash, kind_hash, body_offset));

CREATE TABLE IF NOT EXISTS tablefeed_store (id INTEGER PRIMARY KEY, version INTEGER NOT NULL, counter BIGINT NOT NULL) ENGINE=InnoDB;
CREATE TABLE IF NOT EXISTS tablefeed_letters (id BIGINT PRIMARY KEY, ordinal BIGINT NOT NULL, status VARCHAR(16) NOT NULL, attempts INTEGER NOT NULL, created BIGINT NOT NULL, task LONGBLOB, task_hash BINARY(32) NOT NULL, folded_task_hash BINARY(32) NOT NULL, destination_hash BINARY(32) NOT NULL, reference_hash BINARY(32), event_hash BINARY(32) NOT NULL, body_size BIGINT NOT NULL, INDEX tablefeed_letters_ordinal (ordinal), INDEX tablefeed_letters_status (status, ordinal), INDEX tablefeed_letters_destination (destination_hash, status, ordinal), INDEX tablefeed_letters_reference (reference_hash), INDEX tablefeed_letters_event (event_hash)) ENGINE=InnoDB;
CREATE TABLE IF NOT EXISTS tablefeed_letter_parts (letter_id BIGINT NOT NULL, body_offset BIGINT NOT NULL, data LONGBLOB NOT NULL, PRIMARY KEY (letter_id, body_offset)) ENGINE=InnoDB;
CREATE TABLE IF NOT EXISTS tablefeed_progress (task_hash BINARY(32) PRIMARY KEY, task LONGBLOB, last_success BIGINT NOT NULL, caught_up BIGINT NOT NULL, last_error LONGBLOB) ENGINE=InnoDB;
CREATE TABLE IF NOT EXISTS tablefeed_jobs (folded_task_hash BINARY(32) NOT NULL, kind_hash BINARY(32) NOT NULL, body_offset BIGINT NOT NULL, revision BIGINT NOT NULL, data LONGBLOB NOT NULL, PRIMARY KEY (folded_task_hash, kind_hash, body_offset)) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS tablefeed_store (id INTEGER PRIMARY KEY, version INTEGER NOT NULL, counter BIGINT NOT NULL);
CREATE TABLE IF NOT EXISTS tablefeed_letters (id INTEGER PRIMARY KEY, ordinal BIGINT NOT NULL, status VARCHAR(16) NOT NULL, attempts INTEGER NOT NULL, created BIGINT NOT NULL, task BLOB, task_hash BLOB NOT NULL, folded_task_hash BLOB NOT NULL, destination_hash BLOB NOT NULL, reference_hash BLOB, event_hash BLOB NOT NULL, body_size BIGINT NOT NULL);
CREATE INDEX tablefeed_letters_ordinal ON tablefeed_letters (ordinal);
CREATE INDEX tablefeed_letters_status ON tablefeed_letters (status, ordinal);
CREATE INDEX tablefeed_letters_destination ON tablefeed_letters (destination_hash, status, ordinal);
CREATE INDEX tablefeed_letters_reference ON tablefeed_letters (reference_hash);
CREATE INDEX tablefeed_letters_event ON tablefeed_letters (event_hash);
CREATE TABLE IF NOT EXISTS tablefeed_letter_parts (letter_id BIGINT NOT NULL, body_offset BIGINT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (letter_id, body_offset));
CREATE TABLE IF NOT EXISTS tablefeed_progress (task_hash BLOB PRIMARY KEY, task BLOB, last_success BIGINT NOT NULL, caught_up BIGINT NOT NULL, last_error BLOB);
CREATE TABLE IF NOT EXISTS tablefeed_jobs (folded_task_hash BLOB NOT NULL, kind_hash BLOB NOT NULL, body_offset BIGINT NOT NULL, revision BIGINT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (folded_task_hash, kind_hash, body_offset));
