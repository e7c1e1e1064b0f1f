# PostgreSQL, built with --enable-dtrace as Debian's is. Attach to the postmaster.
# An error jumps past a closing probe, so transaction__abort ends those spans too.
version: 1
follow_forks: true
spans:
  - usdt: postgresql:query__start, postgresql:query__done, postgresql:transaction__abort
    as: "{arg0:sql}"
    recursive: false
  # A prepared statement does not pass query__start.
  - usdt: postgresql:query__execute__start, postgresql:query__execute__done, postgresql:transaction__abort
    as: "{@debug_query_string:sql}"
    recursive: false
    outermost: true
  - usdt: postgresql:query__parse__start, postgresql:query__parse__done, postgresql:transaction__abort
    as: parse
    recursive: false
  - usdt: postgresql:query__plan__start, postgresql:query__plan__done, postgresql:transaction__abort
    as: plan
    recursive: false
  - usdt: postgresql:query__execute__start, postgresql:query__execute__done, postgresql:transaction__abort
    as: execute
    recursive: false
  # A sort lasts until its result has been read, so two can be open at once. It may be freed only
  # after the execution.
  - usdt: postgresql:sort__start, postgresql:sort__done, postgresql:query__execute__done, postgresql:transaction__abort
    as: sort
    recursive: true
  - usdt: postgresql:lock__wait__start, postgresql:lock__wait__done, postgresql:transaction__abort
    as: lock wait
    recursive: false
  - usdt: postgresql:lwlock__wait__start, postgresql:lwlock__wait__done
    as: "lwlock wait {arg0:str}"
    recursive: false
  # These are the reads that miss the shared buffers. To count the hits too, at about twice the cost
  # of all the rest, use buffer__read__start and buffer__read__done.
  - usdt: postgresql:smgr__md__read__start, postgresql:smgr__md__read__done
    as: buffer read
    recursive: false
  - usdt: postgresql:buffer__flush__start, postgresql:buffer__flush__done
    as: buffer write
    recursive: false
  - usdt: postgresql:wal__buffer__write__dirty__start, postgresql:wal__buffer__write__dirty__done
    as: WAL write
    recursive: false
  - func: XLogFlush
    as: WAL flush
  - usdt: postgresql:checkpoint__start, postgresql:checkpoint__done
    as: checkpoint
    recursive: false
