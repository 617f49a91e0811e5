/* bare_opencsd TRACE_ID < FRAMES: prints the number of STP data packets, and does nothing else. */
#include <opencsd/c_api/opencsd_c_api.h>
#include <stdio.h>
#include <stdlib.h>

static unsigned long packets;

static ocsd_datapath_resp_t count(const void* context, ocsd_datapath_op_t operation,
                                  ocsd_trc_index_t index, const void* packet) {
  (void)context, (void)index;
  packets += operation == OCSD_OP_DATA && ((const ocsd_stm_pkt*)packet)->type == STM_PKT_D32;
  return OCSD_RESP_CONT;
}

int main(int argc, char** argv) {
  if (argc != 2) return 1;
  const ocsd_stm_cfg config = {.reg_tcsr = strtoul(argv[1], NULL, 0) << 16};
  dcd_tree_handle_t tree =
      ocsd_create_dcd_tree(OCSD_TRC_SRC_FRAME_FORMATTED, OCSD_DFRMTR_FRAME_MEM_ALIGN);
  unsigned char id = 0;
  ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_STM, OCSD_CREATE_FLG_PACKET_PROC, &config, &id);
  ocsd_dt_attach_packet_callback(tree, id, OCSD_C_API_CB_PKT_SINK, (void*)count, NULL);
  static uint8_t bytes[1 << 16];
  for (size_t at = 0, size = 0; (size = fread(bytes, 1, sizeof bytes, stdin)) > 0; at += size) {
    uint32_t taken = 0;
    if (ocsd_dt_process_data(tree, OCSD_OP_DATA, at, size, bytes, &taken) != OCSD_RESP_CONT)
      return 1;
  }
  ocsd_destroy_dcd_tree(tree);
  printf("%lu\n", packets);
  return 0;
}
