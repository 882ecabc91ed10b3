"""The passes over the files: one, or three when whole-Reddit dumps are filtered."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from topology_recovery.digests import digest, file_checksum
from topology_recovery.errors import TransientError
from topology_recovery.ingest.archive import ByMembers, InCommunities, InConversation, Lookup
from topology_recovery.ingest.exclusions import Exclusions
from topology_recovery.ingest.folder import stamp
from topology_recovery.ingest.reader import Filter, read_posts
from topology_recovery.ingest.source import Source, Tally
from topology_recovery.ingest.times import DAY
from topology_recovery.progress import Advance
from topology_recovery.resources.name_lists import is_bot_sql
from topology_recovery.resources.warehouse.file_cache import Batches, FileCache, Read
from topology_recovery.resources.warehouse.storage import Warehouse
from topology_recovery.resources.warehouse.tables import Query
from topology_recovery.versions import version_of

LOG = logging.getLogger("topology_recovery")
LARGE_BYTES = 2**30
MANY_COMMUNITIES = 500

_MEMBERS = f"""
    SELECT user_id, epoch(date_trunc('month', min(created_at)) - to_months($3))::BIGINT AS since
    FROM cache.file_posts
    WHERE read_id IN $1::VARCHAR[] AND lower(community) IN $2::VARCHAR[]
      AND user_id NOT NULL AND NOT {is_bot_sql("$4")}
    GROUP BY user_id"""


@dataclass
class Passes:
    """What a file gives in a pass depends on the set of files, never on their order of arrival."""

    warehouse: Warehouse
    cache: FileCache
    exclusions: Exclusions
    stamps: Mapping[str, str]
    checksums: Mapping[str, str]
    read_ids: dict[str, list[str]] = field(default_factory=dict)  # by file, first pass first

    @property
    def all_ids(self) -> list[str]:
        return [read_id for ids in self.read_ids.values() for read_id in ids]

    @property
    def forgotten_posts(self) -> frozenset[str]:
        """Those that the files hold under a forgotten person's name."""
        return frozenset(
            post for id_ in self.all_ids for post in self.cache.tally(id_).forgotten_posts
        )

    def tally(self, name: str) -> Tally:
        return self.cache.tally(self.read_ids[name][0])

    def first(self, sources: Sequence[Source], communities: Sequence[str] | None) -> None:
        """Every file whole, except that dumps are cut to `communities` if there are any."""
        only = InCommunities(communities) if communities is not None else None
        reads = [self._read(source, communities, lambda: only) for source in sources]
        self.cache.fill(reads, "Reading files")

    def context(
        self, sources: Sequence[Source], communities: Sequence[str], months: int, bots: list[str]
    ) -> None:
        """A dump is read again only if a member or link that could lie in it is new."""
        dumps = [
            (source, tally.span)
            for source in sources
            if (tally := self.tally(source.name)).format == "dump" and tally.span
        ]
        everyone = Query(_MEMBERS, [self.all_ids, communities, months, bots])
        with self.warehouse.scratch(everyone) as members:

            def active(span: tuple[int, int]) -> Query:
                sql = f"SELECT user_id, greatest(since, ?) FROM {members} WHERE since <= ?"
                return Query(sql, span)

            def by_members(wanted: Query) -> ByMembers:
                first = InCommunities(communities)
                return ByMembers(first, self._lookup(wanted), self.exclusions.pseudonyms)

            def in_conversation(wanted: Query, answered: Query, replied: Query) -> InConversation:
                return InConversation(by_members(wanted), *map(self._lookup, (answered, replied)))

            reads = [self._look_for(s, by_members, active(span)) for s, span in dumps]
            self.cache.fill(reads, "Finding members' other posts")
            own = Query(
                f"""SELECT DISTINCT kind || ' ' || post_id AS post,
                           parent_kind || ' ' || parent_id AS parent,
                           epoch(created_at)::BIGINT AS second
                    FROM cache.file_posts SEMI JOIN {members} USING (user_id)
                    WHERE read_id IN ?::VARCHAR[] ORDER BY second""",
                [self.all_ids],
            )
            with self.warehouse.scratch(own) as posts:
                reach = (31 * months + 1) * DAY
                reads = [
                    self._look_for(s, in_conversation, active(span), *_links(posts, span, reach))
                    for s, span in dumps
                ]
                self.cache.fill(reads, "Finding their conversations")

    def _lookup(self, pairs: Query) -> Lookup:
        return Lookup(*self.warehouse.query(*pairs))

    def _look_for(self, source: Source, build: Callable[..., Filter], *wanted: Query) -> Read:
        digests = "SELECT sum(md5_number_lower(t::VARCHAR))::VARCHAR FROM ({}) AS t"
        with self.warehouse.connect():
            basis = [self.warehouse.query(digests.format(q), values).item() for q, values in wanted]
        basis += self.read_ids[source.name]
        return self._read(source, basis, partial(build, *wanted), is_context=True)

    def _read(
        self,
        source: Source,
        basis: object,
        build: Callable[[], Filter | None],
        is_context: bool = False,
    ) -> Read:
        read_id = digest(
            self.checksums[source.name],
            source.path.name,
            source.rule.model_dump(),
            source.skipped_as,
            source.titles and file_checksum(source.titles),
            self.exclusions.consenting,
            basis,
            version_of("reading"),
        )
        self.read_ids.setdefault(source.name, []).append(read_id)
        return Read(
            read_id,
            source.path.stat().st_size,
            lambda tally, advance: self._batches(source, tally, advance, build(), is_context),
        )

    def _batches(
        self, source: Source, tally: Tally, advance: Advance, only: Filter | None, is_context: bool
    ) -> Batches:
        may_be_whole_reddit = not only and source.path.stat().st_size > LARGE_BYTES
        pseudonyms = self.exclusions.pseudonyms
        for posts in read_posts(source, pseudonyms, tally, advance, only):
            if may_be_whole_reddit and posts["community"].n_unique() > MANY_COMMUNITIES:
                may_be_whole_reddit = False
                LOG.warning(
                    "A file seems to hold all of Reddit, and all of it is being stored. To keep "
                    "only the study's communities and their context, set ingest.filter = true."
                )
            tally.forgotten_posts += self.exclusions.forgotten_among(posts)
            yield self.exclusions.apply(posts).with_columns(is_context=pl.lit(is_context))
        if stamp(source.path) != self.stamps[source.name]:
            raise TransientError(
                f"{source.name} changed while it was read. Run again once it is whole."
            )


def _links(posts: str, span: tuple[int, int], reach: int) -> tuple[Query, Query]:
    """The answered posts that could lie in a file, and the posts whose replies could."""
    return Query(
        f"""SELECT parent, greatest(min(second) - $3, $1) FROM {posts}
            WHERE parent NOT NULL AND second BETWEEN $1 AND $2 + $3 GROUP BY parent""",
        [*span, reach],
    ), Query(
        f"""SELECT post, least(max(second) + $3, $2) FROM {posts}
            WHERE second BETWEEN $1 - $3 AND $2 GROUP BY post""",
        [*span, reach],
    )
