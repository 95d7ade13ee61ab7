import java.util.Arrays;
import java.util.concurrent.atomic.AtomicLong;
import me.ahoo.cosid.segment.IdSegmentDistributor;
import me.ahoo.cosid.segment.SegmentChainId;

/** Times CosId's segment chain by the method of docs/performance.md. It has no batch call, so a batch is a loop. */
public class CosId {
  static final boolean QUICK = !System.getenv().getOrDefault("QUICK", "").isEmpty();

  /** A counter in memory, so that CosId never waits for a store. */
  record Counter(AtomicLong last, long getStep) implements IdSegmentDistributor {
    public String getNamespace() { return "bench"; }
    public String getName() { return "orders"; }
    public long nextMaxId(long step) { return last.addAndGet(step); }
  }

  static void fill(SegmentChainId chain, long[] out) {
    for (int row = 0; row < out.length; row++) out[row] = chain.generate();
  }

  /** An ID that does not rise counts as a duplicate. */
  static void measure(String name, SegmentChainId chain, int rows, int rounds) throws InterruptedException {
    long[] ids = new long[rows];
    double[] samples = new double[QUICK ? 2 : rounds];
    long last = 0, repeated = 0;
    for (int round = 0; round < samples.length; round++) {
      Thread.sleep(1);
      long start = System.nanoTime();
      fill(chain, ids);
      samples[round] = (double) (System.nanoTime() - start) / rows;
      for (long id : ids) {
        if (id <= last) repeated++;
        last = id;
      }
    }
    Arrays.sort(samples);
    System.out.println(name + "\tCosId\t" + samples[samples.length / 2] + "\tns\t" + repeated);
  }

  public static void main(String[] arguments) throws InterruptedException {
    System.setProperty("slf4j.internal.verbosity", "ERROR");
    SegmentChainId chain = new SegmentChainId(new Counter(new AtomicLong(), Long.parseLong(arguments[0])));
    long[] warm = new long[2000];
    for (int round = 0; round < (QUICK ? 100 : 100_000); round++) fill(chain, warm);
    measure("sequence call", chain, 2000, 151);
    measure("sequence batch: 1", chain, 2000, 151);
    measure("sequence batch: 100", chain, 2000, 151);
    measure("sequence batch: 10,000", chain, 10_000, 51);
    measure("sequence batch: 10,000,000", chain, QUICK ? 20_000 : 10_000_000, 3);
    System.exit(0); // Its prefetching threads would keep the process alive.
  }
}
