-- Wireshark dissector for MultiEdge frames, version 1. Numbers are little-endian.
--
--   tshark -X lua_script:multiedge.lua -r run.pcap

local multiedge = Proto("multiedge", "MultiEdge")

local MAGIC, VERSION = 0x454D, 1
local HEADER_BYTES, RECORD_BYTES, REPORT_HEAD_BYTES = 36, 16, 16
local REPORT = 2
local ANSWER_ON_THIS_LINK = 4

local kinds = { [0] = "request", "reply", "report", "multicast" }
local verbs = {
  [0] = "write", "write_scatter", "write_masked", "notify", "read", "fetch_add", "swap",
  "compare_swap", "message", "lock_request", "lock_pass", "sample", "result", "failure",
  "lock_forward", "lock_first_grant", "part", "parts_query", "parts_report", "parts_notify",
}

local fields = {}
local function define(type, name, label, ...)
  fields[name] = ProtoField[type]("multiedge." .. name, label, ...)
  return fields[name]
end

-- Each entry of a layout is a field, its offset and its size.
local header = {
  { define("uint16", "version", "Version"), 2, 2 },
  { define("uint32", "checksum", "CRC32C", base.HEX), 4, 4 },
  { define("uint32", "token", "Connection token", base.HEX), 8, 4 },
  { define("uint16", "length", "Length"), 12, 2 },
  { define("uint8", "source", "Source node"), 14, 1 },
  { define("uint8", "link", "Link"), 15, 1 },
  { define("uint32", "link_sequence", "Link sequence number"), 16, 4 },
  { define("uint32", "sequence", "Sequence number"), 20, 4 },
  { define("uint32", "performed_requests", "First request not performed"), 24, 4 },
  { define("uint32", "performed_replies", "First reply not performed"), 28, 4 },
  { define("uint16", "fence_distance", "Fence distance"), 32, 2 },
  { define("uint8", "kind", "Kind", base.DEC, kinds), 34, 1 },
  { define("bool", "ack_on_arrival", "Acknowledge on arrival", 8, nil, 1), 35, 1 },
  { define("bool", "ack_when_performed", "Acknowledge when performed", 8, nil, 2), 35, 1 },
  { define("bool", "answer_on_this_link", "Answer on this link", 8, nil, ANSWER_ON_THIS_LINK), 35, 1 },
  { define("bool", "inner_fence", "A fence between its records", 8, nil, 8), 35, 1 },
}
local record = {
  { define("uint8", "verb", "Verb", base.DEC, verbs), 0, 1 },
  { define("uint8", "subject", "Region, handler, node or status"), 1, 1 },
  { define("uint16", "bytes", "Payload bytes"), 2, 2 },
  { define("uint32", "operation", "Operation"), 4, 4 },
  { define("uint64", "offset", "Offset or key", base.HEX), 8, 8 },
}
local report = {
  { define("uint32", "drained", "Links with no frames waiting", base.HEX), 0, 4 },
  { define("uint32", "request_base", "Requests have arrived up to"), 4, 4 },
  { define("uint32", "reply_base", "Replies have arrived up to"), 8, 4 },
}
local report_link = {
  { define("uint32", "seen", "Seen up to"), 0, 4 },
  { define("uint32", "settled", "Arrived or lost up to"), 4, 4 },
}
define("bytes", "payload", "Payload")
define("bytes", "arrived", "Bitmap of later arrivals")
define("framenum", "resend_of", "Resend of")
multiedge.fields = fields

local malformed = ProtoExpert.new("multiedge.malformed", "Malformed MultiEdge frame",
  expert.group.MALFORMED, expert.severity.ERROR)
multiedge.experts = { malformed }

-- The number of the packet in which each data frame was first seen.
local first_seen = {}
function multiedge.init() first_seen = {} end

local function add_layout(tree, layout, bytes, at)
  for _, entry in ipairs(layout) do tree:add_le(entry[1], bytes(at + entry[2], entry[3])) end
end

-- These two return a summary, or nil if the body is malformed.

local function add_records(tree, bytes, length)
  local at, count, first = HEADER_BYTES, 0, "empty"
  while at + RECORD_BYTES <= length do
    local verb, size = verbs[bytes(at, 1):uint()], bytes(at + 2, 2):le_uint()
    if not verb or at + RECORD_BYTES + size > length then return nil end
    local branch = tree:add(bytes(at, RECORD_BYTES + size), ("%s, %d bytes"):format(verb, size))
    add_layout(branch, record, bytes, at)
    if size > 0 then branch:add(fields.payload, bytes(at + RECORD_BYTES, size)) end
    if count == 0 then first = verb end
    at, count = at + RECORD_BYTES + size, count + 1
  end
  if at ~= length then return nil end
  return count > 1 and ("%s and %d more"):format(first, count - 1) or first
end

local function add_report(tree, bytes, length)
  local at = HEADER_BYTES
  if at + REPORT_HEAD_BYTES > length then return nil end
  add_layout(tree, report, bytes, at)
  local bitmap_bytes = 8 * (bytes(at + 12, 1):uint() + bytes(at + 13, 1):uint())
  local links = bytes(at + 14, 1):uint()
  at = at + REPORT_HEAD_BYTES
  if at + 8 * links + bitmap_bytes > length then return nil end
  for link = 0, links - 1 do
    add_layout(tree:add(bytes(at, 8), "Link " .. link), report_link, bytes, at)
    at = at + 8
  end
  if bitmap_bytes > 0 then tree:add(fields.arrived, bytes(at, bitmap_bytes)) end
  return bytes(35, 1):uint() ~= 0 and "probe" or "acknowledgement"
end

local function note_resend(tree, bytes, packet)
  -- The token, source, sequence number and kind name a data frame.
  local name = table.concat({ bytes(8, 4):le_uint(), bytes(14, 1):uint(),
    bytes(20, 4):le_uint(), bytes(34, 1):uint() }, " ")
  first_seen[name] = first_seen[name] or packet.number
  if first_seen[name] == packet.number then return "" end
  tree:add(fields.resend_of, first_seen[name]):set_generated()
  return " [resend]"
end

local function dissect(bytes, packet, root)
  if bytes:len() < HEADER_BYTES or bytes(0, 2):le_uint() ~= MAGIC
      or bytes(2, 2):le_uint() ~= VERSION then
    return 0
  end
  local length, kind = bytes(12, 2):le_uint(), bytes(34, 1):uint()
  local tree = root:add(multiedge, bytes())
  add_layout(tree, header, bytes, 0)
  local summary
  if kinds[kind] and length <= bytes:len() then
    summary = (kind == REPORT and add_report or add_records)(tree, bytes, length)
  end
  packet.cols.protocol = "MultiEdge"
  if summary then
    packet.cols.info = ("node %d, link %d: %s, %s%s"):format(bytes(14, 1):uint(),
      bytes(15, 1):uint(), kinds[kind], summary,
      kind == REPORT and "" or note_resend(tree, bytes, packet))
  else
    tree:add_proto_expert_info(malformed)
    packet.cols.info = "malformed"
  end
  return bytes:len()
end

multiedge.dissector = dissect
DissectorTable.get("ethertype"):add(0x88B5, multiedge)
-- The frames of a run, once it has been cut.
DissectorTable.get("udp.port"):add("19780-19781", multiedge)
