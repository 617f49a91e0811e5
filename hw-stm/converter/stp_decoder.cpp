#include "converter/stp_decoder.h"

#include <opencsd/c_api/opencsd_c_api.h>

#include <algorithm>
#include <new>
#include <utility>

namespace weft::stm {

struct StpDecoder::Callback {
  static void PassData(StpDecoder& decoder, const ocsd_stm_pkt& packet, uint8_t bits,
                       uint64_t value) {
    uint64_t ticks = packet.timestamp;
    if (decoder.is_gray_ && packet.ts_type == STM_TS_NATBINARY) {
      for (int shift = 1; shift < 64; shift *= 2) ticks ^= ticks >> shift;
    }
    decoder.handler_.OnData({value, ticks, packet.channel, packet.master, bits,
                             packet.pkt_has_marker != 0, packet.pkt_has_ts != 0});
  }

  static void Take(StpDecoder& decoder, const ocsd_stm_pkt& packet) {
    PacketHandler& handler = decoder.handler_;
    switch (packet.type) {
      case STM_PKT_D32:
        return PassData(decoder, packet, 32, packet.payload.D32);
      case STM_PKT_D64:
        return PassData(decoder, packet, 64, packet.payload.D64);
      case STM_PKT_D16:
        return PassData(decoder, packet, 16, packet.payload.D16);
      case STM_PKT_D8:
        return PassData(decoder, packet, 8, packet.payload.D8);
      case STM_PKT_D4:
        return PassData(decoder, packet, 4, packet.payload.D8 & 15);
      case STM_PKT_FLAG:
        return PassData(decoder, packet, 0, 0);
      case STM_PKT_ASYNC:
        return handler.OnSync();
      case STM_PKT_VERSION:
        // OpenCSD 1.3.3 gets Gray timestamps wrong from 2^31 on, and is ten times slower with them.
        // This packet is its own state, so it can be told to leave them as they are.
        decoder.is_gray_ = packet.ts_type == STM_TS_GREY;
        if (decoder.is_gray_) const_cast<ocsd_stm_pkt&>(packet).ts_type = STM_TS_NATBINARY;
        return;
      case STM_PKT_FREQ:
        return handler.OnFrequency(packet.payload.D32);
      case STM_PKT_GERR:
      case STM_PKT_MERR:
        return handler.OnBreak(Break::kOverflow);
      case STM_PKT_BAD_SEQUENCE:
      case STM_PKT_RESERVED:
        decoder.has_lost_sync_ = true;
        return;
      default:
        return;
    }
  }

  static ocsd_datapath_resp_t Run(const void* decoder, ocsd_datapath_op_t operation,
                                  ocsd_trc_index_t /*index*/, const void* packet) {
    if (operation == OCSD_OP_DATA) {
      Take(*static_cast<StpDecoder*>(const_cast<void*>(decoder)),
           *static_cast<const ocsd_stm_pkt*>(packet));
    }
    return static_cast<const StpDecoder*>(decoder)->has_lost_sync_ ? OCSD_RESP_WAIT
                                                                   : OCSD_RESP_CONT;
  }
};

void StpDecoder::Start() {
  constexpr int kFlags = OCSD_CREATE_FLG_PACKET_PROC;
  const ocsd_stm_cfg config{};
  unsigned char id = 0;
  tree_ = ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);
  if (tree_ == nullptr ||
      ocsd_dt_create_decoder(tree_, OCSD_BUILTIN_DCD_STM, kFlags, &config, &id) != OCSD_OK ||
      ocsd_dt_attach_packet_callback(tree_, id, OCSD_C_API_CB_PKT_SINK,
                                     reinterpret_cast<void*>(&Callback::Run), this) != OCSD_OK) {
    throw std::bad_alloc();
  }
}

void StpDecoder::Feed(Bytes bytes) {
  while (!bytes.empty()) {
    if (tree_ == nullptr) Start();
    uint32_t taken = 0;
    const ocsd_datapath_resp_t response = ocsd_dt_process_data(
        tree_, OCSD_OP_DATA, 0, std::min<size_t>(bytes.size(), 1 << 20), bytes.data(), &taken);
    if (OCSD_DATA_RESP_IS_FATAL(response)) {
      handler_.OnBreak(Break::kGarbage);
      End();
    } else if (std::exchange(has_lost_sync_, false)) {
      // Left alone, it looks for a sync only to the end of these bytes, and does not report the one
      // that it finds. The last byte is read again, since half of it may be part of that sync.
      handler_.OnBreak(Break::kGarbage);
      ocsd_dt_process_data(tree_, OCSD_OP_RESET, 0, 0, nullptr, nullptr);
      bytes = bytes.subspan(std::max(taken, 1U) - 1);
      continue;
    }
    bytes = bytes.subspan(std::clamp<size_t>(taken, 1, bytes.size()));
  }
}

void StpDecoder::End() {
  if (tree_ != nullptr) ocsd_destroy_dcd_tree(std::exchange(tree_, nullptr));
  has_lost_sync_ = false;
}

}  // namespace weft::stm
