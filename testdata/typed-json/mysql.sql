CREATE TABLE things (
    id BIGINT, local_time DATETIME, instant TIMESTAMP NULL, day DATE, amount DECIMAL(30, 10), ratio DOUBLE,
    data BLOB, extra JSON, plain TEXT, latin TEXT CHARACTER SET latin1, PRIMARY KEY (id, local_time));
SET time_zone = '+08:00';
INSERT INTO things VALUES
    (9007199254740993, '2024-03-10 02:30', '2024-01-01 08:00', '1979-03-21', 12345678901234567890.0123456789, 0.215,
     X'FF00', '{"a":[9007199254740993,null]}', '{"a":1}', 'café'),
    (9007199254740992, '2024-11-03 01:30', '0000-00-00', '2025-00-15', NULL, NULL, NULL, NULL, '商品😀', NULL);
