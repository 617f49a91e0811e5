/* A provider's header ends by including this. LTTng-UST then reads that header again, several
 * times. Weft has made its events at the first reading, so nothing is left to do. */
