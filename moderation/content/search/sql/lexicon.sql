-- name: stems
-- What the configuration's dictionaries make of each word. The one that counts, the first to know it, comes last.
-- The parser's token type 1 is a word in ASCII, and 2 any other. A thesaurus cannot be asked about one word.
WITH dictionary AS MATERIALIZED (
    SELECT mapdict, maptokentype, mapseqno FROM pg_ts_config_map
    JOIN pg_ts_dict ON pg_ts_dict.oid = mapdict JOIN pg_ts_template ON pg_ts_template.oid = dicttemplate
    WHERE mapcfg = %(config)s::regconfig AND maptokentype IN (1, 2) AND tmplname <> 'thesaurus'
), answer AS MATERIALIZED (
    SELECT word, mapseqno, array_to_string(ts_lexize(mapdict, word), ' ') AS stems
    FROM unnest(%(words)b::text[]) AS word
    JOIN dictionary ON maptokentype = CASE octet_length(word) WHEN length(word) THEN 1 ELSE 2 END
)
SELECT word, stems FROM answer WHERE stems IS NOT NULL ORDER BY mapseqno DESC
