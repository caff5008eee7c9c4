INSERT INTO events SELECT id, 'a", "admin": "yes\ </title><admin>&amp; ]]> {{.id}} <!--id-->
#DREFIELD admin="yes"
#DREENDDOC
#DREREFERENCE forged', 7 FROM (SELECT 1 AS id UNION SELECT 2 UNION SELECT 3) AS ids;
