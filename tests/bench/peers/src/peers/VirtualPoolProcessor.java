package peers;

import io.confluent.parallelconsumer.ParallelConsumerOptions;
import io.confluent.parallelconsumer.ParallelEoSStreamProcessor;
import java.util.concurrent.ThreadPoolExecutor;

/** parallel-consumer with virtual worker threads. Its own option for that needs a JNDI container. */
final class VirtualPoolProcessor extends ParallelEoSStreamProcessor<byte[], byte[]> {
    VirtualPoolProcessor(ParallelConsumerOptions<byte[], byte[]> options) {
        super(options);
    }

    @Override
    protected ThreadPoolExecutor setupWorkerPool(int size) {
        ThreadPoolExecutor pool = super.setupWorkerPool(size);
        pool.setThreadFactory(Thread.ofVirtual().factory());
        return pool;
    }
}
