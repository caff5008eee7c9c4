CREATE TABLE things (
    id BIGINT, local_time TIMESTAMP, instant TIMESTAMPTZ, day DATE, amount NUMERIC, ratio FLOAT8,
    fine BOOLEAN, data BYTEA, extra JSONB, tags TEXT[], plain TEXT, PRIMARY KEY (id, local_time));
INSERT INTO things VALUES
    (9007199254740993, '2024-03-10 02:30', '2024-01-01 08:00+08', '1979-03-21', 12345678901234567890.0123456789, 0.215,
     TRUE, '\xFF00', '{"a":[9007199254740993,null]}', ARRAY['x,y', NULL], '{"a":1}'),
    (9007199254740992, '2024-11-03 01:30', 'infinity', NULL, 'NaN', 'Infinity', FALSE, NULL, NULL, '{}', '商品😀');
