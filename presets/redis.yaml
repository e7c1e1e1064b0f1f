# Redis has no USDT probes, but it exports a function for each command, such as getCommand.
version: 1
spans:
  - func: "*Command"
# These have such names too, but are no commands.
exclude:
  - "*[gG]eneric*"
  - "*WithCountCommand"
  - "*ForCommand"
  - "*FromCommand"
  - "lookup*"
  - "redis*"
  - "__redis*"
  - "ACL*"
  - "RM_*"
  - "module?*eCommand"
  - "ldb*"
  - "luaRedis*"
  - "lolwut?*Command"
  - processCommand
  - afterCommand
  - rejectCommand
  - queueMultiCommand
  - sendCommand
  - incrDecrCommand
  - zpopMinMaxCommand
  - slowlogPushCurrentCommand
  - isInsideYieldingLongCommand
