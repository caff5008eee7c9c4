CREATE TABLE things (id BIGINT, local_time DATETIME, day DATE, ratio REAL, data BLOB, extra JSON, plain TEXT, PRIMARY KEY (id, local_time));
INSERT INTO things VALUES
    (9007199254740993, '2024-03-10 02:30:00', '1979-03-21', 0.215, X'FF00', '{"a":[9007199254740993,null]}', '{"a":1}'),
    (9007199254740992, '2024-11-03 01:30:00', NULL, 9e999, NULL, NULL, '商品😀');
