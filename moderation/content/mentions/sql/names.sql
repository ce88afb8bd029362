-- name: members
SELECT member.id FROM unnest(%b::text[]) WITH ORDINALITY AS mention (name, place), LATERAL (
    SELECT id FROM identity_member WHERE upper(username) = upper(mention.name) AND created_at <= %s
    ORDER BY username = mention.name DESC, created_at, id LIMIT 1
) member ORDER BY mention.place
